candor_library(candor_query
  SOURCES call_tree.cpp change.cpp contention.cpp culprits.cpp discount.cpp matching.cpp parties.cpp profile.cpp
          selection.cpp selection_reading.cpp serial.cpp shared_wall.cpp tally.cpp timeline.cpp top.cpp
  LINKS candor_ingest)
