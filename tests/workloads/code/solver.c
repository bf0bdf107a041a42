/* A loop that can be vectorised, inside another, and then one that cannot. Each takes about 0.3 s. */
#include <stdio.h>

#include "work.h"

enum { kSize = 1024 };
static double x[kSize], y[kSize];

KEEP static void scale(double factor) {
  for (int round = 0; round < 100; ++round) {
    for (int i = 0; i < kSize; ++i) y[i] = y[i] * factor + x[i]; /* packed */
    __asm__ volatile("" ::: "memory");
  }
}

KEEP static void sweep(double factor) {
  for (int i = 1; i < kSize; ++i) y[i] = y[i - 1] * factor + x[i]; /* scalar */
}

int main(int argc, char** argv) {
  for (int i = 0; i < kSize; ++i) x[i] = i + 1;
  for (const double end = cpu_now() + 0.3; cpu_now() < end;) scale(0.5 / argc);
  for (const double end = cpu_now() + 0.3; cpu_now() < end;)
    for (int round = 0; round < 100; ++round) sweep(0.5 / argc);
  printf("%s %g\n", argv[0], y[1]);
}
