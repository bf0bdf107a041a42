candor_library(candor_job
  SOURCES code_merger.cpp merge.cpp parts.cpp plan.cpp shared_work.cpp summary.cpp zoom.cpp
  LINKS candor_ingest)
