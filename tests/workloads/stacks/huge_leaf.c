/* The innermost frame alone is larger than the kernel's copy of the stack. */
#include "work.h"

KEEP void leaf(void) {
  volatile char array[1 << 20];
  array[0] = 0;
  BURN(0.5);
  array[1] = array[0];
}
KEEP void outer(void) {
  leaf();
  NO_TAIL_CALL();
}
int main(void) {
  outer();
  NO_TAIL_CALL();
}
