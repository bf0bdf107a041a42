/* OMP_MAX_ACTIVE_LEVELS=2 tasks: all of `task_leaf` is in OpenMP tasks of `with_tasks`, and all of
 * `nested_leaf` in nested teams of `with_nesting`. Only the main thread opens the regions "tasks" and
 * "nesting"; every thread opens "leaf". */
#include <candor/markers.h>

#include "work.h"

KEEP void task_leaf(void) { BURN(0.01); }

KEEP void nested_leaf(void) {
  candor_region_begin("leaf");
  BURN(0.02);
  candor_region_end();
}

KEEP void with_tasks(void) {
#pragma omp parallel num_threads(2)
#pragma omp single
  for (int i = 0; i < 30; ++i) {
#pragma omp task
    {
      task_leaf();
      NO_TAIL_CALL();
    }
  }
  NO_TAIL_CALL();
}

KEEP void inner_team(void) {
#pragma omp parallel num_threads(2)
  {
    nested_leaf();
    NO_TAIL_CALL();
  }
  NO_TAIL_CALL();
}

KEEP void with_nesting(void) {
#pragma omp parallel num_threads(2)
  for (int i = 0; i < 4; ++i) inner_team();
  NO_TAIL_CALL();
}

int main(void) {
  candor_region_begin("tasks");
  with_tasks();
  candor_region_end();
  candor_region_begin("nesting");
  with_nesting();
  candor_region_end();
}
