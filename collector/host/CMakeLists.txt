candor_library(candor_host
  SOURCES code_file.cpp code_files.cpp machine.cpp memory_image.cpp procfs.cpp speed_probe.cpp
  LINKS candor_format candor_unwind candor_stacks)
