/* burn SECONDS: uses that much CPU time in `burn`, then prints it. */
#include <stdio.h>
#include <stdlib.h>

#include "work.h"

KEEP void burn(double duration) { BURN(duration); }

int main(int argc, char** argv) {
  burn(argc > 1 ? atof(argv[1]) : 0.3);
  printf("burn %.6f\n", cpu_now());
}
