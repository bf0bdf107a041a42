/* touch_pages: `few` takes 5,000 page faults and `many` 15,000, while `compute` takes the CPU time. */
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

__attribute__((always_inline)) static inline void touch(long pages) {
  const long size = getpagesize();
  volatile char* memory = mmap(NULL, pages * size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)memory, pages * size, MADV_NOHUGEPAGE);
  for (long page = 0; page < pages; ++page) memory[page * size] = 1;
}
KEEP void few(void) { touch(5000); }
KEEP void many(void) { touch(15000); }
KEEP void compute(void) { BURN(0.5); }

int main(void) {
  few();
  many();
  compute();
}
