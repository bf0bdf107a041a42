candor_library(candor_stacks
  SOURCES recovery.cpp stack_snapshot.cpp stack_taker.cpp stopped_stacks.cpp waits.cpp
  LINKS candor_unwind)
