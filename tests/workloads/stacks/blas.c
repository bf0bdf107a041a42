/* Two callers of OpenBLAS's dgemm, which take a quarter and three quarters of the time. */
#include "work.h"

void dgemm_(const char*, const char*, const int*, const int*, const int*, const double*, const double*,
            const int*, const double*, const int*, const double*, double*, const int*);

enum { kSide = 600 };
static double left[kSide * kSide], right[kSide * kSide], product[kSide * kSide];

KEEP void multiply(double duration) {
  const int side = kSide;
  const double one = 1;
  for (const double end = wall_now() + duration; wall_now() < end;)
    dgemm_("N", "N", &side, &side, &side, &one, left, &side, right, &side, &one, product, &side);
}

KEEP void small_job(void) {
  multiply(0.25);
  NO_TAIL_CALL();
}
KEEP void large_job(void) {
  multiply(0.75);
  NO_TAIL_CALL();
}

int main(void) {
  small_job();
  large_job();
  NO_TAIL_CALL();
}
