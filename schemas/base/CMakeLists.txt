candor_find_libraries(XXHASH libxxhash)
set(FMT $<IF:$<BOOL:${CANDOR_STATIC}>,fmt::fmt-header-only,fmt::fmt>)
candor_library(candor_base
  SOURCES file.cpp hash.cpp launcher.cpp text.cpp units.cpp
  LINKS ${FMT} ${XXHASH} Threads::Threads)
