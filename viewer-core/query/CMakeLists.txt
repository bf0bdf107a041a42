candor_library(candor_query
  SOURCES call_tree.cpp matching.cpp profile.cpp selection.cpp serial.cpp shared_wall.cpp timeline.cpp top.cpp
  LINKS candor_index)
