/* Works on a stack that x86-64 assembly has switched to, with zero for a return address. */
#include <stdlib.h>

#include "work.h"

KEEP void leaf(void) { BURN(0.25); }
KEEP void outer(void) {
  leaf();
  exit(0);
}

int main(void) {
  static _Alignas(16) char stack[1 << 16];
  __asm__ volatile("mov %0, %%rsp; push $0; jmp outer" : : "r"(stack + sizeof stack - 4096));
}
