candor_library(candor_stacks
  SOURCES locks.cpp recovery.cpp stack_snapshot.cpp stack_taker.cpp stopped_stacks.cpp waits.cpp
  LINKS candor_unwind)
