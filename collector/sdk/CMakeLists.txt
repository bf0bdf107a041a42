# Users compile this file with their program. Here it is built to check it.
candor_library(candor_sdk SOURCES candor/markers_fortran.c)

set(package ${CMAKE_INSTALL_DATADIR}/cmake/Candor)
file(RELATIVE_PATH include_from_package /${package} /${CMAKE_INSTALL_INCLUDEDIR})
configure_file(CandorConfig.cmake.in CandorConfig.cmake @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/CandorConfig.cmake DESTINATION ${package})
install(DIRECTORY candor DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
