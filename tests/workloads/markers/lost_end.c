/* lost_end: once it has read a line, it fills its lane inside the region "flood", so that the region's end is
 * dropped. After another line it works outside any region, and then in "after". */
#include <candor/markers.h>
#include <stdio.h>

#include "work.h"

static void say_and_wait(const char* words) {
  puts(words);
  fflush(stdout);
  getchar();
}

KEEP void outside(void) { BURN(0.6); }
KEEP void inside(void) { BURN(0.2); }

int main(void) {
  say_and_wait("ready 1");
  candor_region_begin("flood");
  /* Long names fill it with few events, and an empty one takes each cell that is left. */
  char name[CANDOR_LONGEST_NAME] = "";
  memset(name, 'x', sizeof name - 1);
  for (long i = 0; i < CANDOR_LANE_CELLS / CANDOR_SPARE_CELLS; ++i) candor_mark(name);
  for (long i = 0; i <= CANDOR_SPARE_CELLS; ++i) candor_mark("");
  candor_region_end();
  say_and_wait("done 1");
  outside();
  candor_region_begin("after");
  inside();
  candor_region_end();
}
