/* counts LIBRARY...: four threads, in a process and in its forked child, each make 500 rounds of markers.
 * Every round also calls `step` of each library. */
#include <candor/markers.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static void (*steps[8])(void);

static void* rounds(void* unused) {
  for (int round = 0; round < 500; ++round) {
    candor_region_begin("outer");
    for (int i = 0; steps[i]; ++i) steps[i]();
    candor_mark("mark");
    candor_counter("round", round);
    candor_region_end();
  }
  return unused;
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; ++i) steps[i - 1] = (void (*)(void))dlsym(dlopen(argv[i], RTLD_NOW), "step");
  candor_mark("before the fork");
  const int child = fork();
  pthread_t threads[3];
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, rounds, NULL);
  rounds(NULL);
  for (int i = 0; i < 3; ++i) pthread_join(threads[i], NULL);
  if (child > 0) waitpid(child, NULL, 0);
}
