/* main -> outer -> inlined_step -> leaf, for trying compilers, linkers and kinds of debug information. */
#include "work.h"

#ifndef LEAF
#define LEAF leaf
#endif

KEEP static void LEAF(void) { BURN(0.25); }

__attribute__((always_inline)) static inline void inlined_step(void) {
  LEAF();
  NO_TAIL_CALL();
}

KEEP void outer(void) { inlined_step(); }

int main(void) {
  outer();
  NO_TAIL_CALL();
}
