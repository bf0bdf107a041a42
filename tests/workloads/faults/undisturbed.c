/* Does what a ptrace stop would disturb, and prints how often each went wrong. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "work.h"

static volatile sig_atomic_t handled;
static void count(int number) { handled += number == SIGUSR1; }

int main(void) {
  static char block[1 << 20];
  int ends[2];
  if (pipe(ends)) return 2;
  if (fork() == 0) {
    close(ends[1]);
    long bytes = 0;
    for (ssize_t size = 0; (size = read(ends[0], block, sizeof block)) > 0;) bytes += size;
    return printf("megabytes %f\n", (double)bytes / sizeof block) < 0;
  }
  signal(SIGUSR1, count);
  const int events = epoll_create1(0);
  const int zeros = open("/dev/zero", O_RDONLY);
  int interrupted = 0;
  int cut_short = 0;
  for (int round = 0; round < 600; ++round) {
    struct epoll_event event;
    if (round % 50 == 0 && fork() == 0) _exit(usleep(3000)); /* Its SIGCHLD is ignored. */
    SPIN(5000);
    interrupted += epoll_wait(events, &event, 1, 1) < 0 && errno == EINTR;
    cut_short += read(zeros, block, sizeof block) != sizeof block;
    cut_short += write(ends[1], block, sizeof block) != sizeof block;
    raise(SIGUSR1);
  }
  close(ends[1]);
  while (wait(NULL) > 0) continue;
  printf("interrupted %d\ncut_short %d\nhandled %d\n", interrupted, cut_short, handled);
}
