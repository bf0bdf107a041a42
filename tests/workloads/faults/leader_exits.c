/* The main thread ends first; another then loads a library and works in it. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

#include "work.h"

KEEP void* survivor(void* library) {
  usleep(100000);
  void (*work)(double) = (void (*)(double))dlsym(dlopen(library, RTLD_NOW), "work");
  work(0.4);
  return NULL;
}

int main(int argc, char** argv) {
  pthread_t thread;
  pthread_create(&thread, NULL, survivor, argv[argc - 1]);
  pthread_exit(NULL);
}
