/* story [crash]: `load` and `solve`, with `inner` inside it, take 0.2 s of CPU time each, and `hidden` runs
 * during a pause. */
#include <candor/markers.h>
#include "work.h"

KEEP void read_input(void) { BURN(0.2); }
KEEP void iterate(void) { BURN(0.05); }
KEEP void hidden(void) { BURN(0.1); }

int main(int argc, char** argv) {
  (void)argv;
  candor_region_begin("load");
  read_input();
  candor_region_end();
  candor_pause();
  hidden();
  candor_resume();
  candor_region_begin("solve");
  for (int i = 0; i < 4; ++i) {
    candor_region_begin("inner");
    iterate();
    candor_counter("residual", 1.0 / (i + 1));
    candor_region_end();
  }
  candor_mark("converged");
  if (argc > 1) abort();
  candor_region_end();
}
