pkg_check_modules(DEBUGINFOD REQUIRED IMPORTED_TARGET libdebuginfod)
find_library(IBERTY iberty REQUIRED)
candor_library(candor_symbols
  SOURCES debug_info.cpp demangle.cpp module_files.cpp roles.cpp symbolizer.cpp
  LINKS candor_schemas PkgConfig::DEBUGINFOD ${IBERTY})
