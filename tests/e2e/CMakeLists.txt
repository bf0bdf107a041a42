file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
add_executable(e2e_tests ${sources})
target_link_libraries(e2e_tests PRIVATE candor_harness)
candor_settings(e2e_tests)

# The suite "cluster" is left to tests/slow.
# Tests of the suite "alone" compare with a truth that other busy processes would disturb.
doctest_discover_tests(e2e_tests TEST_SPEC * -ts=alone TEST_PREFIX "e2e: "
  PROPERTIES ${CANDOR_TEST_PROPERTIES} RUN_SERIAL TRUE)
# Tests of the suite "sleepy" and of these files mostly sleep, so they take half the room.
set(sleepy */signal_test.cpp,*/terminal_test.cpp)
doctest_discover_tests(e2e_tests TEST_SPEC * -ts=sleepy TEST_PREFIX "e2e: " PROPERTIES ${CANDOR_TEST_PROPERTIES})
doctest_discover_tests(e2e_tests TEST_SPEC * -tse=alone,sleepy -sf=${sleepy} TEST_PREFIX "e2e: "
  PROPERTIES ${CANDOR_TEST_PROPERTIES})
doctest_discover_tests(e2e_tests TEST_SPEC * -tse=alone,sleepy,cluster -sfe=${sleepy} TEST_PREFIX "e2e: "
  PROPERTIES ${CANDOR_TEST_PROPERTIES} PROCESSORS 2)
