/* mpirun -n 2 hybrid [STEPS]: every rank runs `solve` on all its OpenMP threads. Then rank 0 alone runs
 * `remesh`, while its workers idle and the other ranks wait in MPI_Allreduce. There are 40 steps by default.
 */
#include <mpi.h>
#include <stdlib.h>

#include "work.h"

KEEP void solve(void) {
#pragma omp parallel
  BURN(0.02);
  NO_TAIL_CALL();
}

KEEP void remesh(void) { BURN(0.03); }

int main(int argc, char** argv) {
  int rank = 0, provided = 0;
  int steps = argc > 1 ? atoi(argv[1]) : 40;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  for (int step = 0; step < steps; ++step) {
    double residual = 1, sum = 0;
    solve();
    MPI_Barrier(MPI_COMM_WORLD); /* With too few cores, a rank's `solve` would overlap `remesh`. */
    if (rank == 0) remesh();
    MPI_Allreduce(&residual, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
  }
  MPI_Finalize();
}
