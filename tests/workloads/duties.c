/* duties FIRST SECOND: that many CPU seconds in each of two functions, whose symbols a build can choose. */
#include <stdlib.h>

#include "work.h"

#ifndef FIRST
#define FIRST "first"
#endif

KEEP void first(double duration) __asm__(FIRST);
KEEP void first(double duration) { BURN(duration); }
KEEP void second(double duration) { BURN(duration + 1e-9); }

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  first(atof(argv[1]));
  second(atof(argv[2]));
}
