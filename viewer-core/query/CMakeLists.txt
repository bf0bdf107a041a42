candor_library(candor_query
  SOURCES call_tree.cpp profile.cpp selection.cpp serial.cpp timeline.cpp top.cpp
  LINKS candor_index)
