/* Spends its time in the vdso, in a PLT stub, and in the C library, which calls back. */
#include <stdlib.h>

#include "work.h"

static int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

static volatile int sink;

static inline int coin_toss(unsigned number) {
  unsigned mixed = number * 2654435761U;
  mixed ^= mixed >> 15;
  return (mixed * 0x85ebca6bU >> 16) % 2 != 0;
}

KEEP void leaf(void) {
  static int numbers[20000];
  for (const double end = cpu_now() + 0.5; cpu_now() < end;) {
    for (int i = 0; i < 10000; ++i) wall_now();
    for (int i = 0; i < 2000; ++i) numbers[i] = i * 77 % 1009;
    /* Samples reliably hit the stub's one jump only where a wrong prediction has emptied the pipeline. */
    for (int i = 0; i < 200000; ++i)
      if (coin_toss(i)) sink = abs(i);
    qsort(numbers, 20000, sizeof *numbers, compare);
  }
}
KEEP void outer(void) {
  leaf();
  NO_TAIL_CALL();
}
int main(void) {
  outer();
  NO_TAIL_CALL();
}
