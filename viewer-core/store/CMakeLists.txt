candor_find_libraries(SQLITE sqlite3)
candor_library(candor_store
  SOURCES blocks.cpp database.cpp schema.cpp sums.cpp
  LINKS candor_format ${SQLITE})
