/* serial [fixed]: `solve` does 90% of the work on every thread, `assemble` does 10% on one
 * thread (on every thread with `fixed`). Prints the wall seconds that each really took. */
#include <stdio.h>
#include "work.h"

KEEP void solve(void) { SPIN(18000); }
KEEP void assemble(void) { SPIN(2000); }

#ifndef STEPS
#define STEPS 10
#endif

int main(int argc, char** argv) {
  (void)argv;
  double solving = 0, assembling = 0;
  for (int step = 0; step < STEPS; ++step) {
    double start = wall_now();
#pragma omp parallel for
    for (int i = 0; i < 10000; ++i) solve();
    double middle = wall_now();
#pragma omp parallel for if (argc > 1)
    for (int i = 0; i < 10000; ++i) assemble();
    solving += middle - start;
    assembling += wall_now() - middle;
  }
  printf("solve %.6f\nassemble %.6f\n", solving, assembling);
}
