// Two functions with the same code, of which one is called.
#include "work.h"

static __attribute__((noinline)) void unused_twin() { BURN(0.25); }
static __attribute__((noinline)) void used_twin() { BURN(0.25); }

int main(int argc, char**) {
  if (argc > 1) unused_twin();
  used_twin();
  NO_TAIL_CALL();
}
