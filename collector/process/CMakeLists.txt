candor_library(candor_process SOURCES guardian.cpp machine.cpp pace.cpp procfs.cpp target.cpp LINKS candor_schemas)
