// The Python interpreter that tests record: Debian's, or the one that CANDOR_TEST_PYTHON names.
#pragma once

#include <string>

namespace candor::testing {

/// Followed by a space. Skips the test if it cannot import `module`.
std::string python(const std::string& module = "sys");
int python_minor_version();
/// A copy of a script of tests/workloads/python, which every user can read.
std::string python_script(const std::string& name);

}  // namespace candor::testing
