/* Candor's markers, for C and C++: name parts of a run, and pause the recording. There is nothing to link.
 *
 *   candor_region_begin("solve"); ... candor_region_end();    Regions nest, and belong to their thread.
 *   CANDOR_REGION("solve");                                   In C++, until the end of the scope
 *   candor_mark("checkpoint");   candor_counter("residual", r);
 *   candor_pause();   candor_resume();                        For the whole recording
 *
 * Without `collect` they do nothing. With it they write to shared memory, and never block: an event that
 * does not fit is counted as dropped. Names are copied, up to CANDOR_LONGEST_NAME bytes.
 */
#ifndef CANDOR_MARKERS_H
#define CANDOR_MARKERS_H

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Programs that were compiled with this header rely on the layout below, so it never changes.
 *
 * Each thread writes to the lane that its id picks. A lane is a ring of cells, and an event takes one cell
 * and then as many as its name needs; near the end it runs on into spare cells. A writer claims cells by
 * moving `head`, fills them, and last sets `seal`. The collector reads sealed events, and moves `tail`. */
#define CANDOR_MEMORY_VARIABLE "CANDOR_MARKERS"
#define CANDOR_MEMORY_MAGIC 0x316b72616d6e6143u
#define CANDOR_SEAL(position) (((uint32_t)(position) * 0x9e3779b1u) | 1u)
enum { CANDOR_LANES = 8, CANDOR_LANE_CELLS = 1 << 19, CANDOR_SPARE_CELLS = 32, CANDOR_LONGEST_NAME = 1024 };
enum { CANDOR_BEGIN = 1, CANDOR_END, CANDOR_MARK, CANDOR_COUNTER, CANDOR_PAUSE, CANDOR_RESUME };

struct candor_cell {
  uint32_t seal;
  uint16_t kind;
  uint16_t name_length;
  uint32_t pid;
  uint32_t tid;
  int64_t time; /* CLOCK_MONOTONIC, in nanoseconds */
  double value;
};

struct candor_lane {
  uint64_t head;
  uint64_t dropped;
  uint64_t apart[6];
  uint64_t tail;
  uint64_t apart_too[7];
};

struct candor_memory {
  uint64_t magic;
  uint64_t apart[7];
  struct candor_lane lanes[CANDOR_LANES];
  struct candor_cell cells[CANDOR_LANES][CANDOR_LANE_CELLS + CANDOR_SPARE_CELLS];
};

#if defined(__linux__) && defined(__LP64__) && !defined(CANDOR_NO_MARKERS)

/* NOLINTBEGIN(modernize-use-nullptr): this is C too. */

/* Under names of our own, since strict C hides the usual declarations. */
long candor_syscall(long number, ...) __asm__("syscall");
int candor_clock(int clock, void* time) __asm__("clock_gettime");
int candor_at_fork(void (*before)(void), void (*parent)(void), void (*child)(void)) __asm__("pthread_atfork");

/* Each source file has its own copy of this state, and all write to the same memory. */
static __thread uint32_t candor_ids[2] __attribute__((unused));

static __inline__ void candor_forget_ids(void) { candor_ids[1] = 0; }

/* The collector's memory, or 1 if there is none. */
__attribute__((noinline, cold, unused)) static uintptr_t candor_attach(void) {
  const int saved = errno;
  const char* path = getenv(CANDOR_MEMORY_VARIABLE);
  const long size = (long)sizeof(struct candor_memory);
  /* O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC, then PROT_READ | PROT_WRITE and MAP_SHARED */
  const long file = path ? candor_syscall(SYS_openat, -100L, path, 02004402L) : -1;
  uint64_t magic = 0;
  long address = -1;
  if (file >= 0 && candor_syscall(SYS_pread64, file, &magic, 8L, 0L) == 8 && magic == CANDOR_MEMORY_MAGIC)
    address = candor_syscall(SYS_mmap, 0L, size, 3L, 1L, file, 0L);
  if (file >= 0) candor_syscall(SYS_close, file);
  if (address != -1) candor_at_fork(NULL, NULL, candor_forget_ids);
  errno = saved;
  return address == -1 ? 1 : (uintptr_t)address;
}

static __inline__ void candor_write(struct candor_memory* memory, int kind, const char* name, double value) {
  size_t length = name ? strlen(name) : 0;
  struct candor_lane* lane;
  struct candor_cell* cell;
  uint64_t position, cells;
  int64_t time[2];
  if (length > CANDOR_LONGEST_NAME) length = CANDOR_LONGEST_NAME;
  if (!candor_ids[1]) {
    candor_ids[0] = (uint32_t)candor_syscall(SYS_getpid);
    candor_ids[1] = (uint32_t)candor_syscall(SYS_gettid);
  }
  candor_clock(1, time);
  lane = &memory->lanes[candor_ids[1] % CANDOR_LANES];
  cells = 1 + (length + sizeof *cell - 1) / sizeof *cell;
  position = __atomic_load_n(&lane->head, __ATOMIC_RELAXED);
  do {
    /* Acquire: the collector has finished with the cells before its tail. */
    if ((int64_t)(position + cells - __atomic_load_n(&lane->tail, __ATOMIC_ACQUIRE)) > CANDOR_LANE_CELLS) {
      __atomic_fetch_add(&lane->dropped, 1, __ATOMIC_RELAXED);
      return;
    }
  } while (!__atomic_compare_exchange_n(&lane->head, &position, position + cells, 1, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED));
  cell = &memory->cells[candor_ids[1] % CANDOR_LANES][position % CANDOR_LANE_CELLS];
  cell->kind = (uint16_t)kind;
  cell->name_length = (uint16_t)length;
  cell->pid = candor_ids[0];
  cell->tid = candor_ids[1];
  cell->time = time[0] * 1000000000 + time[1];
  cell->value = value;
  if (length) memcpy(cell + 1, name, length);
  /* Release: whoever sees the seal sees the event. */
  __atomic_store_n(&cell->seal, CANDOR_SEAL(position), __ATOMIC_RELEASE);
}

static __inline__ void candor_emit(int kind, const char* name, double value) {
  static uintptr_t attached;
  uintptr_t memory = __atomic_load_n(&attached, __ATOMIC_RELAXED);
  /* Threads that race here map the same memory twice, which is harmless. */
  if (memory == 0) __atomic_store_n(&attached, memory = candor_attach(), __ATOMIC_RELAXED);
  /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
  if (memory != 1) candor_write((struct candor_memory*)memory, kind, name, value);
}

/* NOLINTEND(modernize-use-nullptr) */

#else

static __inline__ void candor_emit(int kind, const char* name, double value) {
  (void)kind, (void)name, (void)value;
}

#endif

static __inline__ void candor_region_begin(const char* name) { candor_emit(CANDOR_BEGIN, name, 0); }
static __inline__ void candor_region_end(void) { candor_emit(CANDOR_END, "", 0); }
static __inline__ void candor_mark(const char* name) { candor_emit(CANDOR_MARK, name, 0); }
static __inline__ void candor_counter(const char* name, double value) {
  candor_emit(CANDOR_COUNTER, name, value);
}
static __inline__ void candor_pause(void) { candor_emit(CANDOR_PAUSE, "", 0); }
static __inline__ void candor_resume(void) { candor_emit(CANDOR_RESUME, "", 0); }

#ifdef __cplusplus
}

namespace candor {

/** A region that ends with its scope. */
class Region {
 public:
  explicit Region(const char* name) { candor_region_begin(name); }
  ~Region() { candor_region_end(); }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
};

}  // namespace candor

#define CANDOR_JOIN_NOW(a, b) a##b
#define CANDOR_JOIN(a, b) CANDOR_JOIN_NOW(a, b)
#define CANDOR_REGION(name) const ::candor::Region CANDOR_JOIN(candor_region_, __LINE__)(name)
#endif

#endif
