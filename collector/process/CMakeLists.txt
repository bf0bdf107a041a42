candor_library(candor_process
  SOURCES guardian.cpp signal_matcher.cpp signals.cpp target.cpp terminal.cpp
  LINKS candor_host)
