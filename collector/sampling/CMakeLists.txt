candor_library(candor_sampling
  SOURCES events.cpp perf_event.cpp perf_records.cpp perf_ring.cpp perf_sampler.cpp perf_streams.cpp probe.cpp
          ptrace_sampler.cpp tracee.cpp
  LINKS candor_unwind)
