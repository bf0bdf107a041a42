/* reload LIBRARY...: ten times, loads the libraries, calls `step` of all at once, and unloads them.
 * Prints the KiB that markers have left mapped. */
#include <dlfcn.h>
#include <pthread.h>

#include "mapped.h"

enum { MOST_LIBRARIES = 8 };

static pthread_barrier_t all_loaded;

static void* use_library(void* path) {
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  void (*step)(void) = (void (*)(void))dlsym(library, "step");
  pthread_barrier_wait(&all_loaded);
  step();
  dlclose(library);
  return NULL;
}

int main(int argc, char** argv) {
  const int count = argc - 1;
  pthread_t threads[MOST_LIBRARIES];
  pthread_barrier_init(&all_loaded, NULL, count);
  for (int round = 0; round < 10; ++round) {
    for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, use_library, argv[i + 1]);
    for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  }
  printf("mapped %lu\nsigns %lu\n", mapped_kib("candor-markers"), mapped_kib("/dev/zero"));
}
