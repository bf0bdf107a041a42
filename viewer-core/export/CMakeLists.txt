candor_library(candor_export SOURCES export.cpp folded.cpp perfetto.cpp pprof.cpp speedscope.cpp LINKS candor_report)
