/* frequent_calls ROUNDS: a system call after every ROUNDS of work, for about a second.
 * Prints the user and system seconds that it took. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>
#include "work.h"

int main(int argc, char** argv) {
  long rounds = argc > 1 ? atol(argv[1]) : 1000;
  for (long left = 800000000; left > 0; left -= rounds) {
    SPIN(rounds);
    getppid();
  }
  struct rusage used;
  getrusage(RUSAGE_SELF, &used);
  printf("user %ld.%06ld\n", used.ru_utime.tv_sec, used.ru_utime.tv_usec);
  printf("system %ld.%06ld\n", used.ru_stime.tv_sec, used.ru_stime.tv_usec);
}
