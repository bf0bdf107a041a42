find_package(SQLite3 REQUIRED)
candor_library(candor_index
  SOURCES audit.cpp blocks.cpp catalog.cpp database.cpp index.cpp indexer.cpp jobs.cpp pack.cpp recording.cpp
          schema.cpp stack_totals.cpp wall.cpp warnings.cpp
  LINKS candor_symbols SQLite::SQLite3)
target_compile_definitions(candor_index PRIVATE CANDOR_VERSION="${PROJECT_VERSION}")
