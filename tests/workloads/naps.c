/* naps MICROSECONDS [SECONDS]: frames at a fixed rate, of which `short_nap` sleeps through 15% and `long_nap`
 * through the rest. Prints the seconds that each really took. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "work.h"

static inline void sleep_until(double time) {
  const struct timespec until = {(time_t)time, (long)((time - (double)(time_t)time) * 1e9)};
  clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

KEEP void short_nap(double until) { sleep_until(until); }
KEEP void long_nap(double until) { sleep_until(until + 1e-9); }

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  const double frame = atof(argv[1]) * 1e-6;
  const double first = wall_now();
  const double last = first + (argc > 2 ? atof(argv[2]) : 2);
  double in_short = 0;
  prctl(PR_SET_TIMERSLACK, 1);
  for (long i = 0; first + (double)i * frame < last; ++i) {
    const double start = wall_now();
    short_nap(first + ((double)i + 0.15) * frame);
    in_short += wall_now() - start;
    long_nap(first + ((double)i + 1) * frame);
  }
  printf("short_nap %.6f\nlong_nap %.6f\n", in_short, wall_now() - first - in_short);
}
