/* Spends its time in the vdso, in a PLT stub, and in the C library, which calls back. */
#include <stdlib.h>

#include "work.h"

static int compare(const void* a, const void* b) { return *(const int*)a - *(const int*)b; }

static volatile int sink;

KEEP void leaf(void) {
  static int numbers[20000];
  for (const double end = cpu_now() + 0.5; cpu_now() < end;) {
    for (int i = 0; i < 10000; ++i) wall_now();
    for (int i = 0; i < 2000; ++i) numbers[i] = i * 77 % 1009;
    /* Any other work in this loop would hide the stub's one jump from the samples. */
    for (int i = 0; i < 2000000; ++i) sink = abs(i);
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
