# The tests compile these themselves, in many ways. This target only tells the linter how.
file(GLOB programs CONFIGURE_DEPENDS *.c */*.c *.cpp */*.cpp ../bench/compile_me.cpp)
add_library(workloads OBJECT EXCLUDE_FROM_ALL ${programs})
pkg_check_modules(OPEN_MPI QUIET ompi-c)
target_include_directories(workloads PRIVATE . ${PROJECT_SOURCE_DIR}/collector/sdk)
target_include_directories(workloads SYSTEM PRIVATE ${OPEN_MPI_INCLUDE_DIRS})
target_compile_options(workloads PRIVATE -fopenmp)
set_target_properties(workloads PROPERTIES UNITY_BUILD OFF)
