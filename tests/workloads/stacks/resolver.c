/* Spends its time in the resolver of an ifunc, and in a function that has two global names. */
#include "work.h"

typedef void Kernel(void);

KEEP void kernel(void) { SPIN(100000000); }
void second_name(void) __attribute__((alias("kernel")));

static volatile long spins = 0;

KEEP static Kernel* choose(void) {
  SPIN(spins + 1);
  return kernel;
}
void chosen(void) __attribute__((ifunc("choose")));

int main(void) {
  spins = 300000000;
  choose()();
  chosen();
}
