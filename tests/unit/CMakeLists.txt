add_executable(unit_tests
  change_test.cpp chunk_test.cpp index_test.cpp launcher_test.cpp perf_test.cpp project_test.cpp query_test.cpp
  signal_test.cpp skid_test.cpp storage_test.cpp text_test.cpp unwind_test.cpp)
target_link_libraries(unit_tests PRIVATE candor_testing candor_sampling candor_storage candor_query ${RAPIDCHECK})
candor_settings(unit_tests)
doctest_discover_tests(unit_tests TEST_PREFIX "unit: " PROPERTIES ${CANDOR_TEST_PROPERTIES})
