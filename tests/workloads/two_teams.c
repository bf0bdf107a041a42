/* two_teams [SECONDS]: two threads each start OpenMP teams in the same routine, for SECONDS (default 2). All
 * work under `from_left` is in `left_leaf`, and all under `from_right` in `right_leaf`. */
#include <pthread.h>
#include <stdlib.h>

#include "work.h"

static double end;

KEEP void left_leaf(void) { FINE_BURN(0.003); }
KEEP void right_leaf(void) { FINE_BURN(0.005); }

KEEP void smooth(void (*leaf)(void)) {
#pragma omp parallel num_threads(2)
  {
    leaf();
    NO_TAIL_CALL();
  }
}

KEEP void* from_left(void* unused) {
  while (wall_now() < end) smooth(left_leaf);
  return unused;
}

KEEP void* from_right(void* unused) {
  while (wall_now() < end) smooth(right_leaf);
  return unused;
}

int main(int argc, char** argv) {
  pthread_t left, right;
  end = wall_now() + (argc > 1 ? atof(argv[1]) : 2);
  pthread_create(&left, NULL, from_left, NULL);
  pthread_create(&right, NULL, from_right, NULL);
  pthread_join(left, NULL);
  pthread_join(right, NULL);
}
