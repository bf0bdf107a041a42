/* moved OLD NEW: runs `old_code` of the library OLD, moves the code of NEW onto it with mremap, and runs
 * that. The two libraries must differ only in the name of their function, which in NEW is `new_code`. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

static char* page_of(void* address) { return (char*)address - (size_t)address % (size_t)getpagesize(); }

int main(int argc, char** argv) {
  if (argc < 3) return 2;
  void* old_code = dlsym(dlopen(argv[1], RTLD_NOW), "old_code");
  void* new_code = dlsym(dlopen(argv[2], RTLD_NOW), "new_code");
  if (!old_code || !new_code) return 2;
  void (*work)(double) = (void (*)(double))old_code;
  work(0.2);
  const size_t page = (size_t)getpagesize();
  if (mremap(page_of(new_code), page, page, MREMAP_MAYMOVE | MREMAP_FIXED, page_of(old_code)) == MAP_FAILED)
    return 1;
  work(0.8);
  _exit(0); /* The destructors of NEW are gone. */
}
