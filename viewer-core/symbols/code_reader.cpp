#include "viewer-core/symbols/code_reader.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>

#include "viewer-core/symbols/demangle.h"
#include "viewer-core/symbols/disassembler.h"
#include "viewer-core/symbols/function_names.h"

namespace candor {
namespace {

constexpr size_t kMaxSourceBytes = 64 * kMiB;
constexpr size_t kMostOpenModules = 64;
constexpr size_t kLongestTargetName = 4 * kKiB;

std::string name_of_target(const OpenModule& module, uint64_t address) {
  const std::optional<Symbol> symbol = module.symbols().find(address);
  if (!symbol) return {};
  const std::string name =
      symbol->name.empty() ? module.placeholder_name(symbol) : one_of(functions_of(*symbol, false));
  return address == symbol->start ? name : fmt::format("{}+{:#x}", name, address - symbol->start);
}

/// Adds the lines, and the names of what the code calls.
void describe(OpenModule& module, FunctionCode& code) {
  std::optional<std::unordered_map<uint64_t, std::string_view>> slots;
  for (const Instruction& instruction : disassemble(code)) {
    std::vector<SourceFrame> frames = module.frames_at(instruction.address);
    if (code.frames.empty() || code.frames.rbegin()->second != frames)
      code.frames[instruction.address] = std::move(frames);

    if (instruction.target && !code.contains(*instruction.target))
      code.targets[*instruction.target] =
          name_of_target(module, *instruction.target).substr(0, kLongestTargetName);
    if (!instruction.slot) continue;
    if (!slots) slots = callees_by_slot(*module.files().binary);
    if (const auto callee = slots->find(*instruction.slot); callee != slots->end())
      code.targets[*instruction.slot] = demangle(std::string(callee->second)).substr(0, kLongestTargetName);
  }
}

}  // namespace

CodeReader::CodeReader(SearchPaths search, PackedCode packed)
    : search_(std::move(search)), packed_(std::move(packed)) {
  limit_debuginfod();
}

std::variant<FunctionCode, MissingCode> CodeReader::code_at(const Module& module, uint64_t address) {
  const uint64_t key = module.key();
  for (const FunctionCode& code : packed_.functions)
    if (code.module == key && code.contains(address) && can_disassemble(code.machine)) return code;
  return read_binary(module, address);
}

std::variant<FunctionCode, MissingCode> CodeReader::read_binary(const Module& module, uint64_t address) {
  if (!open_.contains(module.key()) && open_.size() == kMostOpenModules) open_.clear();
  std::unique_ptr<OpenModule>& open = open_[module.key()];
  if (!open) open = std::make_unique<OpenModule>(module, search_);
  open->open();

  const ElfFile* binary = open->files().binary.get();
  const bool is_debug_file = binary && !binary->sections().empty() && !binary->section(".text");
  if (!binary || is_debug_file) {
    const bool has_changed = path_exists(search_.sysroot + module.path);
    return MissingCode{
        fmt::format("{} {}, and this code is not packed; name the recorded file's folder with --symbol-path",
                    module.path, has_changed ? "has changed since the recording" : "is gone"),
        has_changed};
  }
  const uint16_t machine = binary->header().e_machine;
  if (!can_disassemble(machine)) return MissingCode{module.path + " is neither for x86-64 nor for arm64"};
  const std::optional<Symbol> symbol = open->symbols().find(address);
  if (!symbol)
    return MissingCode{
        fmt::format("no symbol or unwind table of {} says where its function begins", module.path)};
  if (symbol->size > kMaxFunctionBytes)
    return MissingCode{
        fmt::format("a function of {} has over {} of code", module.path, format_size(kMaxFunctionBytes))};

  FunctionCode code{module.key(), machine, symbol->start, binary->read_loaded(symbol->start, symbol->size)};
  if (!code.contains(address)) return MissingCode{module.path + " is cut short"};
  describe(*open, code);
  return code;
}

std::optional<SourceText> CodeReader::source(const std::string& path, Nanos recorded) const {
  if (const auto packed = packed_.sources.find(path); packed != packed_.sources.end()) return packed->second;
  Fd file = Fd::open_regular(search_.sysroot + path);
  for (const std::string& folder : search_.folders)
    if (!file) file = Fd::open_regular(folder + "/" + base_name(path));
  if (!file) file = Fd::open_regular(path);
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return std::nullopt;
  return SourceText{file.read_at(0, kMaxSourceBytes), to_nanos(status.st_mtim) > recorded};
}

}  // namespace candor
