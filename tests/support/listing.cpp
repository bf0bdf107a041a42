#include "tests/support/listing.h"

#include <fmt/format.h>

#include <regex>
#include <sstream>

#include "tests/support/perf_data_builder.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

constexpr uint64_t kLoadAddress = 0x7f0000000000;
constexpr uint64_t kArchitectureFeature = 6;

std::string objdump(const std::string& architecture, const std::string& arguments) {
  const std::string program = architecture + "-linux-gnu-objdump";
  need_programs(program);
  return sh(program + " " + arguments);
}

uint64_t from_hex(const std::string& digits) { return std::stoull(digits, nullptr, 16); }

std::string mapping_of_text(const std::string& architecture, const std::string& binary) {
  using namespace perf_bytes;
  const std::string headers = objdump(architecture, "--section-headers " + binary);
  std::smatch text;
  REQUIRE(std::regex_search(headers, text, std::regex(R"(\.text +(\w+) +(\w+) +\w+ +(\w+))")));
  const std::string place = words({kLoadAddress + from_hex(text[2]), from_hex(text[1]), from_hex(text[3])});
  return side_record(PERF_RECORD_MMAP, 0, bytes_of(kPid, kPid) + place + padded(binary),
                     PERF_RECORD_MISC_USER);
}

}  // namespace

std::vector<ListedInstruction> list_instructions(const std::string& architecture, const std::string& binary) {
  const std::regex function_line(R"(\w+ <(.*)>:)");
  const std::regex instruction_line(R"( *(\w+):\t(.*))");
  std::istringstream listing(
      objdump(architecture, "--disassemble --section=.text --no-show-raw-insn " + binary));
  std::vector<ListedInstruction> instructions;
  std::string function;
  for (std::string line; std::getline(listing, line);) {
    std::smatch parts;
    if (std::regex_match(line, parts, function_line))
      function = parts[1];
    else if (std::regex_match(line, parts, instruction_line))
      instructions.push_back({function, from_hex(parts[1]), parts[2]});
  }
  return instructions;
}

std::string sample_each_instruction(const std::string& architecture, const std::string& binary) {
  using namespace perf_bytes;
  std::string records =
      text_feature(kArchitectureFeature, architecture) + mapping_of_text(architecture, binary);
  uint64_t time = 0;
  for (const ListedInstruction& instruction : list_instructions(architecture, binary)) {
    time += kPeriod;
    records +=
        make_record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER,
                    bytes_of(uint64_t{1}, kLoadAddress + instruction.address, kPid, kPid, time, kPeriod));
  }
  const std::string file = scratch("perf.data");
  write_file(file, pipe_of({make_event()}, records));
  const std::string result = scratch("result");
  sh(fmt::format("{}--import {} --sysroot / -o {}", collect_command(), file, result));
  return result;
}

}  // namespace candor::testing
