/* A frame that is both realigned and of variable size needs expressions in its unwind table. */
#include "work.h"

KEEP void leaf(volatile char* a, volatile char* b) {
  *a = *b = 0;
  BURN(0.25);
}

KEEP void outer(int size) {
  _Alignas(256) volatile char aligned[256];
  volatile char variable[size];
  leaf(aligned, variable);
  NO_TAIL_CALL();
}

int main(int argc, char** argv) {
  (void)argv;
  outer(argc * 100);
  NO_TAIL_CALL();
}
