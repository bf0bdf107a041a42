/* flood COUNT [garbage]: makes marks as fast as it can, once it has read a line. With `garbage` it
 * scribbles over the collector's memory instead. */
#include <candor/markers.h>
#include <stdio.h>
#include "work.h"

static void scribble(void) {
  uint64_t* words = (uint64_t*)candor_attach(); /* NOLINT(performance-no-int-to-ptr) */
  uint64_t random = 1;
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 100000; ++i) words[i] = (random = random * 6364136223846793005U + 1) >> round * 3;
    BURN(0.01);
  }
}

int main(int argc, char** argv) {
  const long count = atol(argv[1]);
  if (argc > 2) return scribble(), 0;
  puts("ready 1");
  fflush(stdout);
  getchar();
  for (long i = 0; i < count; ++i) candor_mark("flood");
  puts("done 1");
}
