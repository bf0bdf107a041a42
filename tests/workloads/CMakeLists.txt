# The tests compile these themselves, in many ways. This target only tells the linter how.
file(GLOB programs CONFIGURE_DEPENDS *.c */*.c *.cpp ../bench/compile_me.cpp)
add_library(workloads OBJECT EXCLUDE_FROM_ALL ${programs})
target_include_directories(workloads PRIVATE .)
target_compile_options(workloads PRIVATE -fopenmp)
