/* Works on a stack made by makecontext. */
#include <ucontext.h>

#include "work.h"

KEEP void leaf(void) { BURN(0.25); }
KEEP void outer(void) {
  leaf();
  NO_TAIL_CALL();
}

int main(void) {
  static char stack[1 << 16];
  static ucontext_t home;
  static ucontext_t fiber;
  getcontext(&fiber);
  fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  fiber.uc_link = &home;
  makecontext(&fiber, outer, 0);
  return swapcontext(&home, &fiber);
}
