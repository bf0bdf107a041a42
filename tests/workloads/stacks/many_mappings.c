/* many_mappings COUNT: makes that many executable mappings, of its own file and anonymous, and then works. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "work.h"

KEEP void leaf(void) { BURN(0.4); }

int main(int argc, char** argv) {
  const int file = open(argv[0], O_RDONLY);
  for (int i = argc > 1 ? atoi(argv[1]) : 0; i > 0; --i) {
    const int flags = i % 2 ? MAP_PRIVATE : MAP_PRIVATE | MAP_ANONYMOUS;
    if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, flags, i % 2 ? file : -1, 0) == MAP_FAILED) return 2;
    SPIN(5000);
  }
  leaf();
  NO_TAIL_CALL();
}
