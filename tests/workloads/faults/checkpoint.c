/* checkpoint SECONDS: works until SIGTERM, and then saves its state for that long. A second SIGTERM aborts.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "work.h"

static volatile sig_atomic_t requests;

static void on_request(int number) {
  (void)number;
  if (++requests > 1) _exit(9);
}

KEEP static void save_state(double duration) {
  const double end = wall_now() + duration;
  while (wall_now() < end) {
    BURN(0.002);
    usleep(6000);
  }
}

int main(int argc, char** argv) {
  signal(SIGTERM, on_request);
  dprintf(STDOUT_FILENO, "up %d\n", getpid());
  while (requests == 0) usleep(1000);
  save_state(argc > 1 ? atof(argv[1]) : 1);
  puts("saved");
  return 0;
}
