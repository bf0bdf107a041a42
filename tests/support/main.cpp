#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>

#include "tests/support/scratch.h"

int main(int argc, char** argv) {
  setenv("RC_PARAMS", "seed=20240229 max_success=60", 0);
  unsetenv("DEBUGINFOD_URLS");
  unsetenv("COLUMNS");
  const int status = doctest::Context(argc, argv).run();
  candor::testing::clean_up(status == 0);
  return status;
}
