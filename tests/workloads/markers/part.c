/* One of the source files of `parts`. It has no global name, so it can be linked many times. */
#include <candor/markers.h>

__attribute__((constructor)) static void part(void) {
  candor_region_begin("part");
  candor_region_end();
}
