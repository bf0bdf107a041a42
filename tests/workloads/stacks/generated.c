/* generated HOW: runs a copy of a loop, which it names `leaf`. Needs frame pointers.
     dump    names it in a jitdump file in the current folder, and moves it
     fork    names it in a perf map, and runs it in a child
     twice   names it in a perf map, and runs it from a second mapping of a memfd
     map     only names it in a perf map
   It prints the path of the file with the name. */
#define _GNU_SOURCE
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

enum { kCodeBytes = 128, kPageBytes = 4096 };
typedef void Loop(long);

KEEP static void loop(long rounds) {
  volatile void* frame = __builtin_frame_address(0);
  (void)frame;
  SPIN(rounds);
}

KEEP void outer(Loop* copy) {
  for (const double end = cpu_now() + 0.25; cpu_now() < end;) copy(1000000);
}

static void write_dump(FILE* file, uint64_t address) {
  const uint64_t first_address = address + kPageBytes / 2;
  const uint32_t header[10] = {0x4a695444, 1, sizeof header, 0, 0, getpid()};
  const struct {
    uint32_t kind, size;
    uint64_t time, task, mapping, address, code_bytes, index;
    char name[8];
  } load = {0, sizeof load, 1, 0, first_address, first_address, kCodeBytes, 7, "leaf"};
  const struct {
    uint32_t kind, size;
    uint64_t time, task, mapping, old_address, address, code_bytes, index;
  } move = {1, sizeof move, 2, 0, address, first_address, address, kCodeBytes, 7};
  fwrite(header, sizeof header, 1, file);
  fwrite(&load, sizeof load, 1, file);
  fwrite(&move, sizeof move, 1, file);
  fflush(file);
  if (mmap(NULL, kPageBytes, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) == MAP_FAILED) _exit(3);
}

int main(int argc, char** argv) {
  const char* how = argc > 1 ? argv[1] : "map";
  char* code = mmap(NULL, kPageBytes, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char* writable = code;
  if (strcmp(how, "twice") == 0) {
    const int memory = memfd_create("code", 0);
    if (ftruncate(memory, kPageBytes) != 0) return 2;
    writable = mmap(NULL, kPageBytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory, 0);
    code = mmap(NULL, kPageBytes, PROT_READ | PROT_EXEC, MAP_SHARED, memory, 0);
  }
  memcpy(writable, (void*)loop, kCodeBytes);
  __builtin___clear_cache(code, code + kCodeBytes);

  const int dumps = strcmp(how, "dump") == 0;
  char path[64];
  snprintf(path, sizeof path, dumps ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
  FILE* file = fopen(path, "w+");
  if (!file) return 2;
  if (dumps)
    write_dump(file, (uintptr_t)code);
  else
    fprintf(file, "%lx %x leaf\n", (unsigned long)code, kCodeBytes);
  fclose(file);
  puts(path);
  fflush(stdout);

  if (strcmp(how, "fork") == 0 && fork() != 0) return wait(NULL) < 0;
  outer((Loop*)code);
  NO_TAIL_CALL();
}
