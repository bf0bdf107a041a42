candor_library(candor_unwind
  SOURCES code_walk.cpp expression.cpp frame_table.cpp rule_cache.cpp unwind_tables.cpp unwinder.cpp
  LINKS candor_tasks)
