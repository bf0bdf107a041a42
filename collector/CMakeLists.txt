add_subdirectory(process)
add_subdirectory(unwind)
add_subdirectory(sampling)
add_subdirectory(storage)

find_package(Boost 1.74 REQUIRED)
candor_library(candor_collector
  SOURCES activity.cpp batch_builder.cpp control.cpp event_loop.cpp recorder.cpp session.cpp stack_taker.cpp
          still_stacks.cpp supervisor.cpp task_table.cpp waits.cpp
  LINKS candor_sampling candor_storage Boost::headers)
