/* mpirun -n N ranks [UNIT [abort]]: rank R computes for R + 1 units of CPU time (default 1 s), then waits at
 * a barrier. Each rank prints the CPU seconds that `compute` really took, and the elapsed seconds that it
 * spent there and at the barrier. */
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include "work.h"

KEEP void compute(double duration) { BURN(duration); }

int main(int argc, char** argv) {
  int rank;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  double start = cpu_now();
  const double began = wall_now();
  compute((rank + 1) * (argc > 1 ? atof(argv[1]) : 1));
  if (argc > 2) MPI_Abort(MPI_COMM_WORLD, 7);
  printf("%d %.6f\n", rank, cpu_now() - start);
  const double arrived = wall_now();
  MPI_Barrier(MPI_COMM_WORLD);
  printf("computing%d %.6f\nwaiting%d %.6f\n", rank, arrived - began, rank, wall_now() - arrived);
  MPI_Finalize();
}
