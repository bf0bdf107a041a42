candor_library(candor_storage
  SOURCES chunk_ring.cpp ledger.cpp log.cpp name_keeper.cpp result_folder.cpp thinning.cpp writer.cpp
  LINKS candor_format)
