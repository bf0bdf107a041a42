/* spinner: one thread runs `produce` for half a second, while another spins in `await_flag`. */
#include <pthread.h>
#include <stdatomic.h>

#include "work.h"

static atomic_int done;

KEEP void produce(void) { BURN(0.5); }

KEEP void* await_flag(void* unused) {
  while (!atomic_load(&done)) continue;
  return unused;
}

int main(void) {
  pthread_t consumer;
  pthread_create(&consumer, NULL, await_flag, NULL);
  produce();
  atomic_store(&done, 1);
  pthread_join(consumer, NULL);
}
