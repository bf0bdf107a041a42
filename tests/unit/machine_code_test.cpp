// Unwind rules from x86-64 machine code.
#include <random>

#include "collector/unwind/code_walk.h"
#include "collector/unwind/x86_instruction.h"
#include "schemas/base/text.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

std::string from_hex(std::string_view text) {
  std::string bytes;
  for (const std::string_view pair : split(text, ' '))
    bytes += static_cast<char>(std::stoi(std::string(pair), nullptr, 16));
  return bytes;
}

Rule rule_of(const std::string& code) {
  ComplexRule unused;
  const CodeReader reader = [&](uint64_t at) {
    return std::string_view(code).substr(std::min(at, code.size()));
  };
  return rule_from_code(reader, 0, false, unused);
}

TEST_CASE("instructions of each encoding have their lengths") {
  for (const std::string_view instruction : {
           "55",                             // push %rbp
           "48 b8 01 02 03 04 05 06 07 08",  // movabs
           "66 81 c1 34 12",                 // add $0x1234, %cx
           "48 8b 84 24 80 00 00 00",        // mov 128(%rsp), %rax
           "f7 05 01 00 00 00 ff 00 00 00",  // testl $255, 1(%rip)
           "66 0f 3a 44 c1 11",              // pclmulqdq
           "c4 e2 fd b8 e1",                 // vfmadd231pd
           "c5 f8 77",                       // vzeroupper
           "62 f2 f5 48 b8 44 24 01",        // vfmadd231pd 64(%rsp), %zmm1, %zmm0
       }) {
    const std::string bytes = from_hex(instruction);
    CHECK_MESSAGE(x86::decode(bytes + "\x90\x90").length == bytes.size(), instruction);
    CHECK_MESSAGE(x86::decode(bytes.substr(0, bytes.size() - 1)).length == 0, instruction);
  }
}

TEST_CASE("the way to a return gives the rule") {
  // dec %rdi; jnz back; add $24, %rsp; pop %rbx; ret
  const Rule fixed = rule_of(from_hex("48 ff cf 75 fb 48 83 c4 18 5b c3"));
  CHECK(fixed.kind == Rule::Kind::simple);
  CHECK(fixed.cfa_offset == 40);
  CHECK(fixed.saved[0] == -16);

  // mov %rbx, %rsp; mov (%rsp), %rbx; add $96, %rsp; ret
  const Rule realigned = rule_of(from_hex("48 89 dc 48 8b 1c 24 48 83 c4 60 c3"));
  CHECK(realigned.cfa_register == 3);
  CHECK(realigned.cfa_offset == 104);
}

TEST_CASE("code that does not show its return gives no rule") {
  for (const std::string_view code : {
           "48 01 c4 c3",  // add %rax, %rsp; ret
           "ff e0 c3",     // jmp *%rax
           "50 c3",        // push %rax; ret
           "eb fe",        // An endless loop
           "0f 0b c3",     // ud2
       })
    CHECK_MESSAGE(rule_of(from_hex(code)).kind == Rule::Kind::none, code);
}

TEST_CASE("no bytes make the decoder read past their end") {
  std::mt19937 random(3);
  for (int round = 0; round < 20'000; ++round) {
    std::vector<char> bytes(random() % 18);
    for (char& byte : bytes) byte = static_cast<char>(random());
    REQUIRE(x86::decode({bytes.data(), bytes.size()}).length <=
            std::min(bytes.size(), x86::kLongestInstruction));
  }
}

}  // namespace
}  // namespace candor::testing
