// A binary's instructions as GNU's objdump lists them, and a result that has a sample on each. That lets any
// machine test the views of code for any other.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace candor::testing {

struct ListedInstruction {
  std::string function;
  uint64_t address = 0;
  std::string text;
};

/// `architecture` is `x86_64` or `aarch64`. Skips the test where its objdump is missing.
std::vector<ListedInstruction> list_instructions(const std::string& architecture, const std::string& binary);

/// Returns the result's folder.
std::string sample_each_instruction(const std::string& architecture, const std::string& binary);

}  // namespace candor::testing
