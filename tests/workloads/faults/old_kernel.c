/* Preloaded, it makes perf_event_open refuse what Linux 4.4 does not know. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <sys/syscall.h>

long syscall(long number, ...) {
  va_list list;
  va_start(list, number);
  void* first = va_arg(list, void*);
  long rest[5];
  for (int i = 0; i < 5; ++i) rest[i] = va_arg(list, long);
  va_end(list);
  const struct perf_event_attr* attr = first;
  if (number == SYS_perf_event_open) {
    const unsigned long long flags = (&attr->read_format)[1];
    if (attr->read_format >> 4 || attr->sample_type >> 19 || flags >> 27 || attr->sample_max_stack ||
        (attr->inherit && (attr->read_format & PERF_FORMAT_GROUP))) {
      errno = EINVAL;
      return -1;
    }
  }
  return ((long (*)(long, ...))dlsym(RTLD_NEXT, "syscall"))(number, first, rest[0], rest[1], rest[2], rest[3],
                                                            rest[4]);
}
