/* vanishing HOW LIBRARY: works in the library's `leaf`, whose file is `deleted`, a `memfd`, or has had its
 * code `remapped` onto anonymous memory. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "work.h"

typedef void Work(double);

KEEP void outer(Work* leaf) {
  leaf(0.3);
  NO_TAIL_CALL();
}

static void remap(char* code) {
  static char saved[1 << 16];
  const size_t size = getpagesize();
  char* page = code - (uintptr_t)code % size;
  memcpy(saved, page, size);
  memcpy(mmap(page, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0), saved,
         size);
  mprotect(page, size, PROT_READ | PROT_EXEC);
}

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  char path[4096];
  const int memory = memfd_create("library", 0);
  sendfile(memory, open(argv[2], O_RDONLY), NULL, 1 << 30);
  snprintf(path, sizeof path, "/proc/self/fd/%d", memory);
  void* leaf = dlsym(dlopen(strcmp(argv[1], "memfd") == 0 ? path : argv[2], RTLD_NOW), "leaf");
  close(memory);
  if (strcmp(argv[1], "deleted") == 0) unlink(argv[2]);
  if (strcmp(argv[1], "remapped") == 0) remap(leaf);
  outer((Work*)leaf);
  NO_TAIL_CALL();
}
