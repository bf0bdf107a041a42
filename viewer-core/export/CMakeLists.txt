candor_library(candor_export SOURCES folded.cpp LINKS candor_report)
