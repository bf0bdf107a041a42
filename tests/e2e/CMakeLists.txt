candor_library(candor_harness SOURCES process.cpp product.cpp LINKS candor_testing nlohmann_json::nlohmann_json)
target_compile_definitions(candor_harness PUBLIC CANDOR_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
add_dependencies(candor_harness collect analyze generate)

add_executable(e2e_tests
  setup_test.cpp
  collect_test.cpp counter_test.cpp damage_test.cpp export_test.cpp fault_test.cpp gate_test.cpp marker_test.cpp
  names_test.cpp package_test.cpp page_test.cpp ptrace_test.cpp rank_test.cpp report_test.cpp stacks_test.cpp
  signal_test.cpp terminal_test.cpp wall_test.cpp)
target_link_libraries(e2e_tests PRIVATE candor_harness)
candor_settings(e2e_tests)
# Tests of the suite "alone" compare with a truth that other busy processes would disturb.
doctest_discover_tests(e2e_tests TEST_SPEC * -tse=alone TEST_PREFIX "e2e: " PROPERTIES ${CANDOR_TEST_PROPERTIES})
doctest_discover_tests(e2e_tests TEST_SPEC * -ts=alone TEST_PREFIX "e2e: "
  PROPERTIES ${CANDOR_TEST_PROPERTIES} RUN_SERIAL TRUE)
