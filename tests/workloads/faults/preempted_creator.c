/* Preloaded into the collector: the first time that its main thread starts another on a crowded machine, it
 * then stands still for a second, as if the new thread had preempted it. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

enum { CROWD_PER_CPU = 8 };

typedef int CreateThread(pthread_t*, const pthread_attr_t*, void* (*)(void*), void*);

static int is_crowded(void) {
  FILE* load = fopen("/proc/loadavg", "r");
  if (load == NULL) return 0;
  int runnable = 0;
  const int fields = fscanf(load, "%*f %*f %*f %d", &runnable);
  fclose(load);
  cpu_set_t allowed;
  sched_getaffinity(0, sizeof allowed, &allowed);
  const long waiting = runnable - sysconf(_SC_NPROCESSORS_ONLN);
  return fields == 1 && waiting > CROWD_PER_CPU * CPU_COUNT(&allowed);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*), void* argument) {
  static int has_stood_still = 0;
  const int is_due = gettid() == getpid() && !has_stood_still && is_crowded();
  CreateThread* create = (CreateThread*)dlsym(RTLD_NEXT, "pthread_create");
  const int error = create(thread, attributes, run, argument);
  if (is_due) {
    has_stood_still = 1;
    fputs("the creator was preempted\n", stderr);
    sleep(1);
  }
  return error;
}
