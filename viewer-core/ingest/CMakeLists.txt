candor_library(candor_ingest
  SOURCES audit.cpp blame_pool.cpp blame_table.cpp blur.cpp catalog.cpp fork_sites.cpp index.cpp indexer.cpp jobs.cpp
          joiner.cpp lock_blame.cpp mpi_blame.cpp pack.cpp python_folder.cpp recording.cpp run_tables.cpp
          sample_tables.cpp stack_totals.cpp stretches.cpp team_blame.cpp teams.cpp wall.cpp warnings.cpp
  LINKS candor_symbols candor_store)
target_compile_definitions(candor_ingest PRIVATE CANDOR_VERSION="${PROJECT_VERSION}")
