/* Preloaded into the collector: the first reads of a file called `slow` take a second, as on a network file
 * system that has nothing in its cache. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

static int is_slow(int file) {
  char link[64];
  char path[4096] = "";
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && strstr(path, "/slow") != NULL;
}

ssize_t pread(int file, void* bytes, size_t size, off_t offset) {
  static int slow_reads = 0;
  if (is_slow(file) && __atomic_fetch_add(&slow_reads, 1, __ATOMIC_RELAXED) < 2) usleep(500000);
  return syscall(SYS_pread64, file, bytes, size, offset);
}

ssize_t pread64(int file, void* bytes, size_t size, off64_t offset) {
  return pread(file, bytes, size, offset);
}

ssize_t preadv2(int file, const struct iovec* parts, int count, off_t offset, int flags) {
  if (!is_slow(file)) return syscall(SYS_preadv2, file, parts, count, offset, 0, flags);
  errno = EOPNOTSUPP;
  return -1;
}
