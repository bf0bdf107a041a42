/* deny_perf COMMAND...: runs it as a container would, with perf_event_open denied. */
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "faults/deny.h"

int main(int argc, char** argv) {
  if (argc < 2 || !deny(SYS_perf_event_open, EPERM)) return 2;
  return execvp(argv[1], argv + 1);
}
