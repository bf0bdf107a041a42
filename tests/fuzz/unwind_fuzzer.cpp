// Fuzzes the rule evaluator, the unwinder, and the ways to a rule: through libdw, and from machine code.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdlib>

#include "collector/unwind/code_walk.h"
#include "collector/unwind/frame_table.h"
#include "collector/unwind/unwinder.h"

namespace candor {
namespace {

constexpr uint64_t kStack = 0x1000;
constexpr uint64_t kFunctions = 4;  // Of 16 bytes each, from address 16

template <class T>
std::string bytes_of(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string table_entry(std::string body) {
  body.resize((body.size() + 11) / 8 * 8 - 4);
  return bytes_of(static_cast<uint32_t>(body.size())) + body;
}

/// A valid file whose `.eh_frame` has call-frame instructions from `input`.
std::string elf_file(FuzzedDataProvider& input) {
  const std::string rules = input.ConsumeRandomLengthString(32);
  std::string table =
      table_entry(std::string("\0\0\0\0\1\0\1\x78", 8) + static_cast<char>(arch::kReturnAddress) + rules);
  for (uint64_t i = 1; i <= kFunctions; ++i)
    table += table_entry(bytes_of(static_cast<uint32_t>(table.size() + 4)) + bytes_of(i * 16) +
                         bytes_of(uint64_t{16}) + input.ConsumeRandomLengthString(96));
  const std::string names("\0.shstrtab\0.eh_frame\0\0\0\0", 24);
  const uint64_t names_at = sizeof(Elf64_Ehdr) + 3 * sizeof(Elf64_Shdr);
  const Elf64_Ehdr header{.e_ident = {0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT},
                          .e_type = ET_DYN,
                          .e_machine = arch::kHasLinkRegister ? EM_AARCH64 : EM_X86_64,
                          .e_version = EV_CURRENT,
                          .e_shoff = sizeof(Elf64_Ehdr),
                          .e_ehsize = sizeof(Elf64_Ehdr),
                          .e_shentsize = sizeof(Elf64_Shdr),
                          .e_shnum = 3,
                          .e_shstrndx = 1};
  const Elf64_Shdr sections[3] = {
      {},
      {.sh_name = 1, .sh_type = SHT_STRTAB, .sh_offset = names_at, .sh_size = names.size()},
      {.sh_name = 11,
       .sh_type = SHT_PROGBITS,
       .sh_offset = names_at + names.size(),
       .sh_size = table.size()}};
  return bytes_of(header) + bytes_of(sections) + names + table;
}

class TableCode : public CodeMap {
 public:
  explicit TableCode(const FrameTable& table) {
    for (uint64_t i = 0; i < std::size(sites_); ++i) {
      sites_[i] = {{nullptr, i}, table.rule_at(i * 16 + 15, complex_[i]), ModuleKind::elf};
      sites_[i].rule.complex = &complex_[i];
    }
  }
  const Site& locate(uint64_t pc, bool) override { return sites_[pc % std::size(sites_)]; }
  const Site& read_code(CodeAddress place, bool) override { return locate(place.address + 1, false); }
  CodeAddress function_start(CodeAddress place) override { return place; }
  bool in_plt(CodeAddress place) override { return place.address == 0; }
  bool call_reaches(uint64_t, uint64_t) override { return true; }

 private:
  Site sites_[kFunctions + 1];
  ComplexRule complex_[kFunctions + 1];
};

}  // namespace
}  // namespace candor

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace candor;
  FuzzedDataProvider input(data, size);
  Cursor cursor;
  for (unsigned number = 0; number < arch::kRegisterCount; ++number)
    if (input.ConsumeBool() || number == arch::kStackPointer || number == arch::kProgramCounter)
      cursor.registers.set(number, kStack + input.ConsumeIntegral<uint8_t>());
  Expression expression(input.ConsumeIntegralInRange(0, 12));
  for (uint64_t offset = 0; Operation & op : expression)
    op = {input.ConsumeIntegral<uint8_t>(), input.ConsumeIntegral<uint64_t>(),
          input.ConsumeIntegral<uint8_t>(), offset++};
  const auto file = ElfFile::open(Fd::holding(elf_file(input)), ElfFile::Access::read);
  const std::string stack = input.ConsumeRemainingBytesAsString();
  StackMemory memory(kStack, stack);
  evaluate(expression, cursor.registers, kStack, memory);

  const CodeReader as_code = [&](uint64_t at) {
    return std::string_view(stack).substr(std::min(at, stack.size()));
  };
  ComplexRule inferred;
  rule_from_code(as_code, 0, stack.size() % 2 == 0, inferred);
  after_next_stack_move(as_code, 0);

  frame_ranges(*file);
  const auto table = FrameTable::from_eh_frame(*file);
  if (!table) std::abort();
  TableCode code(*table);
  std::vector<Frame> frames;
  unwind_callers(cursor, code, memory, frames, 64);
  if (frames.size() > 64) std::abort();
  return 0;
}
