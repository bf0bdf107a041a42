/* cost: prints the median seconds that a mark takes while its lane's pages are new and once they have been
 * used, and what a reading of the clock takes. It pauses between bursts, so that nothing is dropped. */
#include <candor/markers.h>
#include <stdio.h>
#include <unistd.h>

#include "work.h"

enum { BURST = 20000, FIRST_LAP = CANDOR_LANE_CELLS / 2 / BURST, BURSTS = 4 * FIRST_LAP };

static int compare(const void* a, const void* b) {
  return (*(const double*)a > *(const double*)b) - (*(const double*)a < *(const double*)b);
}

static double median(double* values, size_t count) {
  qsort(values, count, sizeof *values, compare);
  return values[count / 2] / BURST;
}

int main(void) {
  double marks[BURSTS];
  double clocks[BURSTS];
  for (int burst = 0; burst < BURSTS; ++burst) {
    const double start = wall_now();
    for (int i = 0; i < BURST; ++i) candor_mark("burst");
    const double middle = wall_now();
    for (int i = 0; i < BURST; ++i) wall_now();
    clocks[burst] = wall_now() - middle;
    marks[burst] = middle - start;
    usleep(30000);
  }
  printf("new %g\nused %g\nclock %g\n", median(marks, FIRST_LAP),
         median(marks + FIRST_LAP, BURSTS - FIRST_LAP), median(clocks, BURSTS));
}
