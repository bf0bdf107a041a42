candor_library(candor_ingest
  SOURCES audit.cpp catalog.cpp index.cpp indexer.cpp jobs.cpp pack.cpp recording.cpp run_tables.cpp
          sample_tables.cpp stack_totals.cpp wall.cpp warnings.cpp
  LINKS candor_symbols candor_store)
target_compile_definitions(candor_ingest PRIVATE CANDOR_VERSION="${PROJECT_VERSION}")
