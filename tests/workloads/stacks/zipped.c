/* zipped ARCHIVE OFFSET ENTRY: maps the library at that offset of a zip file, as Android's loader does, and
   calls the function at the library's offset ENTRY. With -DLIBRARY it is that library. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "work.h"

#ifdef LIBRARY
KEEP void leaf(long rounds) { SPIN(rounds); }
#else
KEEP void outer(void (*leaf)(long)) {
  for (const double end = cpu_now() + 0.25; cpu_now() < end;) leaf(1000000);
}

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  char* library =
      mmap(NULL, 1 << 16, PROT_READ | PROT_EXEC, MAP_PRIVATE, open(argv[1], O_RDONLY), atol(argv[2]));
  outer((void (*)(long))(library + strtol(argv[3], NULL, 16)));
  NO_TAIL_CALL();
}
#endif
