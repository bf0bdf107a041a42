/* Each call is its function's last instruction, so its return address is in whatever comes next. */
#include <stdlib.h>

#include "work.h"

KEEP _Noreturn void leaf(void) {
  BURN(0.25);
  exit(0);
}
KEEP _Noreturn void outer(void) { leaf(); }
int main(void) { outer(); }
