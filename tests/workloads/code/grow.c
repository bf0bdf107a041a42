/* Holds 8 MiB, then 72 MiB, then 8 MiB again, for 0.3 s of CPU time each.
   With an argument it takes 78 MiB in all, just before it ends. */
#include <string.h>
#include <sys/mman.h>

#include "work.h"

enum { kMiB = 1 << 20 };

static void* hold(size_t bytes) {
  return memset(mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, bytes);
}

int main(int argc, char** argv) {
  (void)argv;
  hold((size_t)8 * kMiB);
  BURN(0.3);
  if (argc > 1) return hold((size_t)70 * kMiB) == NULL;
  void* more = hold((size_t)64 * kMiB);
  BURN(0.3);
  munmap(more, (size_t)64 * kMiB);
  BURN(0.3);
}
