candor_library(candor_tasks
  SOURCES address_space.cpp job_watch.cpp move_watch.cpp task_table.cpp
  LINKS candor_sources)
