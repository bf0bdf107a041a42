/* main -> outer -> leaf, where the unwind table of `outer` asks its reader for too much memory. */
#include "work.h"

KEEP void leaf(void) { BURN(0.25); }

KEEP void outer(void) {
#ifdef STATES
  __asm__ volatile(".rept 1000\n.cfi_remember_state\n.endr");
#else
  __asm__ volatile(".cfi_undefined 100000000");
#endif
  leaf();
  NO_TAIL_CALL();
}

int main(void) {
  outer();
  NO_TAIL_CALL();
}
