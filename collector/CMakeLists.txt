add_subdirectory(process)
add_subdirectory(unwind)
add_subdirectory(sampling)
add_subdirectory(storage)
add_subdirectory(markers)

find_package(Boost 1.74 REQUIRED)
candor_library(candor_collector
  SOURCES activity.cpp batch_builder.cpp control.cpp event_loop.cpp job_control.cpp job_watch.cpp recorder.cpp
          regions.cpp signal_relay.cpp session.cpp stack_taker.cpp still_stacks.cpp supervisor.cpp task_table.cpp timekeeper.cpp waits.cpp
  LINKS candor_markers candor_sampling candor_storage Boost::headers)
