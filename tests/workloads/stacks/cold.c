/* GCC moves the second half of `solve` to `solve.cold`. */
#include "work.h"

__attribute__((cold)) KEEP void complain(void) { NO_TAIL_CALL(); }

KEEP void solve(int is_hard) {
  BURN(0.15);
  if (is_hard) {
    complain();
    BURN(0.15);
  }
}

int main(int argc, char** argv) {
  (void)argv;
  solve(argc);
  NO_TAIL_CALL();
}
