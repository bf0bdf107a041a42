candor_library(candor_unwind
  SOURCES address_space.cpp code_file.cpp code_files.cpp code_walk.cpp expression.cpp frame_table.cpp live_memory.cpp
          memory_image.cpp recovery.cpp rule_cache.cpp unwinder.cpp
  LINKS candor_process)
