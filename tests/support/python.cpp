#include "tests/support/python.h"

#include <fmt/format.h>

#include <cstdlib>

#include "tests/support/product.h"

namespace candor::testing {

std::string python(const std::string& module) {
  const char* chosen = std::getenv("CANDOR_TEST_PYTHON");
  const std::string program = chosen ? chosen : "/usr/bin/python3";
  need(fmt::format("{} -c 'import importlib.util as u, sys; sys.exit(not u.find_spec(\"{}\"))'", program,
                   module),
       program + " lacks " + module);
  return program + " ";
}

int python_minor_version() { return std::stoi(sh(python() + "-c 'import sys; print(sys.version_info[1])'")); }

std::string python_script(const std::string& name) {
  const std::string path = scratch(name);
  write_file(path, contents(CANDOR_SOURCE_DIR "/tests/workloads/python/" + name));
  return path;
}

}  // namespace candor::testing
