/* swap_library A B: works in A's `first`, stops the collector (its grandparent), works on until the
 * rings are full, puts B at A's addresses, wakes the collector, and works in B's `second`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

typedef void Work(double);

int main(int argc, char** argv) {
  char path[64];
  int collector = 0;
  snprintf(path, sizeof path, "/proc/%d/stat", getppid());
  if (argc < 3 || !freopen(path, "r", stdin) || scanf("%*d %*s %*c %d", &collector) != 1) return 2;
  void* library = dlopen(argv[1], RTLD_NOW);
  ((Work*)dlsym(library, "first"))(0.1);
  kill(collector, SIGSTOP);
  ((Work*)dlsym(library, "first"))(1);
  /* Small records use up the room that is too little for a sample. */
  for (int i = 0; i < 2000; ++i)
    munmap(mmap(NULL, 4096, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  dlclose(library);
  Work* second = (Work*)dlsym(dlopen(argv[2], RTLD_NOW), "second");
  kill(collector, SIGCONT);
  second(0.6);
}
