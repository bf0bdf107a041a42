candor_library(candor_sources
  SOURCES events.cpp markers/marker_reader.cpp perf/perf_event.cpp perf/perf_records.cpp perf/perf_ring.cpp
          perf/perf_sampler.cpp perf/perf_streams.cpp ptrace/ptrace_sampler.cpp ptrace/tracee.cpp ptrace/tracer.cpp
  LINKS candor_process)
