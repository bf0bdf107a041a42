find_package(SQLite3 REQUIRED)
candor_library(candor_store
  SOURCES blocks.cpp database.cpp schema.cpp
  LINKS candor_format SQLite::SQLite3)
