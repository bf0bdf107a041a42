/* Works in a signal handler; with -DALTERNATE, on a stack of its own. */
#include <signal.h>
#include <stdlib.h>

#include "work.h"

KEEP void leaf(int number) {
  (void)number;
  BURN(0.25);
}

KEEP void outer(void) {
  raise(SIGUSR1);
  NO_TAIL_CALL();
}

int main(void) {
#ifdef ALTERNATE
  sigaltstack(&(stack_t){.ss_sp = malloc(1 << 17), .ss_size = 1 << 17}, NULL);
#endif
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = leaf, .sa_flags = SA_ONSTACK}, NULL);
  outer();
  NO_TAIL_CALL();
}
