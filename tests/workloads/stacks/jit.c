/* Runs a copy of a loop from anonymous memory, and names it in its perf map. Needs frame pointers.
   An argument is a shell command to run first, with the path of the map in $map. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "work.h"

typedef void Loop(long);

KEEP static void loop(long rounds) {
  volatile void* frame = __builtin_frame_address(0);
  (void)frame;
  SPIN(rounds);
}

KEEP void outer(Loop* copy) {
  for (const double end = cpu_now() + 0.25; cpu_now() < end;) copy(1000000);
}

int main(int argc, char** argv) {
  char* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, (void*)loop, 128);
  __builtin___clear_cache(code, code + 128);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  FILE* map = fopen(path, "w");
  if (!map) return 2;
  fprintf(map, "%lx 80 leaf\n", (unsigned long)code);
  fclose(map);
  if (argc > 1 && (setenv("map", path, 1) != 0 || system(argv[1]) != 0)) return 3;
  outer((Loop*)code);
  puts(path);
}
