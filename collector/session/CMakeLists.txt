find_package(Boost 1.74 REQUIRED)
candor_library(candor_session
  SOURCES control.cpp event_loop.cpp job_control.cpp probe.cpp session.cpp signal_relay.cpp supervisor.cpp
  LINKS candor_record Boost::headers)
