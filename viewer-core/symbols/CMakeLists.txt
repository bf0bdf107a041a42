candor_find_libraries(DEBUGINFOD libdebuginfod)
find_library(IBERTY iberty REQUIRED)
candor_library(candor_symbols
  SOURCES debug_info.cpp demangle.cpp dwarf_file.cpp function_names.cpp module_files.cpp roles.cpp
          scope_names.cpp split_units.cpp symbolizer.cpp
  LINKS candor_format ${DEBUGINFOD} ${IBERTY})
