/* rare [NAMES]: 7 long regions among 140,000 short ones, which take turns with that many names, and one
 * region that holds itself three deep. Prints the elapsed seconds of the rare ones. */
#include <candor/markers.h>
#include <stdio.h>
#include <stdlib.h>

#include "work.h"

KEEP void recurse(int depth) {
  candor_region_begin("recursive");
  BURN(0.02);
  if (depth > 1) recurse(depth - 1);
  candor_region_end();
}

int main(int argc, char** argv) {
  const int names = argc > 1 ? atoi(argv[1]) : 1;
  double in_long = 0;
  for (int i = 0; i < 140000; ++i) {
    char name[32];
    snprintf(name, sizeof name, "short %d", i % names);
    candor_region_begin(name);
    SPIN(1500 + i % 7 * 300);
    candor_region_end();
    if (i % 20000 != 12345) continue;
    const int round = i / 20000;
    candor_region_begin("long");
    const double start = wall_now();
    BURN(0.005 * (1 + round));
    in_long += wall_now() - start;
    candor_region_end();
  }
  const double start = wall_now();
  recurse(3);
  printf("long %.6f\nrecursive %.6f\n", in_long, wall_now() - start);
}
