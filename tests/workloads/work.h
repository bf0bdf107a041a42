/* Busy loops and clocks shared by the workloads. */
#pragma once
#include <stdint.h>
#include <time.h>

#define KEEP __attribute__((noinline, used))

static inline double seconds(clockid_t clock) {
  struct timespec t;
  clock_gettime(clock, &t);
  return t.tv_sec + t.tv_nsec * 1e-9;
}
static inline double cpu_now(void) { return seconds(CLOCK_THREAD_CPUTIME_ID); }
static inline double wall_now(void) { return seconds(CLOCK_MONOTONIC); }

/* A fixed amount of work, in the caller's own body. */
#define SPIN(rounds)                                 \
  do {                                               \
    uint64_t x_ = 88172645463325252u;                \
    for (long i_ = (rounds); i_ > 0; --i_) {         \
      x_ ^= x_ << 13, x_ ^= x_ >> 7, x_ ^= x_ << 17; \
      __asm__ volatile("" : "+r"(x_));               \
    }                                                \
  } while (0)

/* About `duration` seconds of this thread's CPU time, in the caller's own body. */
#define BURN(duration)                    \
  do {                                    \
    double end_ = cpu_now() + (duration); \
    do SPIN(50000);                       \
    while (cpu_now() < end_);             \
  } while (0)

/* The same, for durations down to some tens of microseconds. */
#define FINE_BURN(duration)               \
  do {                                    \
    double end_ = cpu_now() + (duration); \
    do SPIN(8000);                        \
    while (cpu_now() < end_);             \
  } while (0)

/* Keeps the call before it from becoming a jump. */
#define NO_TAIL_CALL() __asm__ volatile("")
