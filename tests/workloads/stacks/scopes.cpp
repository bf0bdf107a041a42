// Six inlined kernels whose bare names are `operator()`, `run` and `relax`, two of each.
#include "work.h"

#define INLINE __attribute__((always_inline))

template <class Body>
INLINE inline void for_all(Body body) {
  body();
}

KEEP void advect() {
  for_all([]() INLINE { BURN(0.1); });
  for_all([]() INLINE { BURN(0.1); });
}

namespace {

struct Reader {
  INLINE void run() { BURN(0.1); }
};
struct Solver {
  INLINE void run() { BURN(0.1); }
  INLINE void relax(int) { BURN(0.1); }
  INLINE void relax(double) { BURN(0.1); }
};

}  // namespace

// It is both inlined and compiled on its own, and is one function.
INLINE static inline void twice(double duration) { BURN(duration); }
void (*volatile twice_by_pointer)(double) = twice;

int main() {
  advect();
  Reader().run();
  Solver().run();
  Solver().relax(1);
  Solver().relax(1.0);
  twice(0.05);
  twice_by_pointer(0.05);
}
