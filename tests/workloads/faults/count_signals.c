/* count_signals FILE [leave]: prints a line for each signal that it gets, until FILE exists.
 * With `leave` it first moves into a process group of its own. */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "work.h"

enum { kLastStandardSignal = 31 };

static volatile sig_atomic_t signalled;

static void on_signal(int number, siginfo_t* info, void* context) {
  (void)context;
  char line[] = "got 00 value 0\n";
  line[4] = (char)('0' + number / 10);
  line[5] = (char)('0' + number % 10);
  if (info->si_code == SI_QUEUE) line[13] = (char)('0' + info->si_value.sival_int);
  signalled = write(STDOUT_FILENO, line, sizeof line - 1) > 0;
}

int main(int argc, char** argv) {
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
  for (int number = 1; number <= kLastStandardSignal; ++number) sigaction(number, &action, NULL);
  for (int number = SIGRTMIN; number <= SIGRTMAX; ++number) sigaction(number, &action, NULL);
  if (argc > 2) setpgid(0, 0);
  dprintf(STDOUT_FILENO, "up %d\n", getpid());
  while (!signalled) sleep(10);
  /* Busy from then on, so that signals meet samples. */
  while (access(argv[1], F_OK) != 0) BURN(0.002);
  return 0;
}
