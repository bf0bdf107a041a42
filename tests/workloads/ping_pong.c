/* ping_pong ROUNDS: two processes on one core pass a byte back and forth. Prints the wall seconds. */
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

int main(int argc, char** argv) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  int ping[2];
  int pong[2];
  if (argc < 2 || sched_setaffinity(0, sizeof one, &one) || pipe(ping) || pipe(pong)) return 2;
  const double start = wall_now();
  const pid_t child = fork();
  char byte = 0;
  for (long round = atol(argv[1]); round > 0; --round)
    if (child ? write(ping[1], &byte, 1) != 1 || read(pong[0], &byte, 1) != 1
              : read(ping[0], &byte, 1) != 1 || write(pong[1], &byte, 1) != 1)
      return 1;
  if (child && wait(NULL)) printf("work %.6f\n", wall_now() - start);
}
