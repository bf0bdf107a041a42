candor_library(candor_sampling
  SOURCES perf_event.cpp perf_records.cpp perf_ring.cpp perf_sampler.cpp
  LINKS candor_unwind)
