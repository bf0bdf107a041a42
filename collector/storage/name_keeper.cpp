#include "collector/storage/name_keeper.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <functional>

#include "schemas/base/text.h"

namespace candor {
namespace {

constexpr size_t kTableBudget = 16 * kMiB;
constexpr size_t kMaxRemembered = size_t{1} << 17;
constexpr size_t kMaxWaitingAddresses = size_t{1} << 17;
constexpr size_t kMaxJitProcesses = 32;
constexpr uint64_t kMaxTextFileBytes = 256 * kMiB;
constexpr size_t kTextPerRecord = kMiB;
constexpr Nanos kCatchUpInterval = 5 * kSecond;
constexpr double kPressingShare = 0.05;
constexpr uint64_t kLargestKernelFunction = kMiB;

void for_each_line(const Fd& file, const std::function<void(std::string_view)>& visit) {
  constexpr size_t kStep = 256 * kKiB;
  std::string text;
  for (uint64_t offset = 0; offset < kMaxTextFileBytes && text.size() < kStep;) {
    const std::string part = file.read_at(offset, kStep);
    if (part.empty()) return;
    offset += part.size();  // At any other offset, the kernel writes a file in /proc again from its start.
    text += part;
    size_t start = 0;
    for (size_t end = 0; (end = text.find('\n', start)) != std::string::npos; start = end + 1)
      visit(std::string_view(text).substr(start, end - start));
    text.erase(0, start);
  }
}

/// Takes a hexadecimal number and the space after it.
std::optional<uint64_t> take_hex(std::string_view& line) {
  const size_t space = line.find(' ');
  if (space == std::string_view::npos) return std::nullopt;
  std::string_view digits = line.substr(0, space);
  line.remove_prefix(space + 1);
  if (digits.starts_with("0x")) digits.remove_prefix(2);
  return to_number(digits, 16);
}

/// The kernel lists no sizes, so each function reaches to the next symbol.
SymbolTable kernel_symbols() {
  struct Line {
    uint64_t start;
    uint32_t name_offset;
    uint32_t name_length;
  };
  std::vector<Line> lines;
  std::string names;
  for_each_line(Fd::open("/proc/kallsyms"), [&](std::string_view line) {
    const auto start = take_hex(line);
    if (!start || *start == 0 || line.size() < 3) return;
    std::string_view name = line.substr(2, line.find('\t') - 2);
    if (std::string_view("tTwW").find(line[0]) == std::string_view::npos || name.starts_with("__pfx_") ||
        name.ends_with("text") || name.ends_with("_text_start") || name.ends_with("_text_end"))
      name = {};
    lines.push_back({*start, static_cast<uint32_t>(names.size()), static_cast<uint32_t>(name.size())});
    names += name;
  });
  std::ranges::stable_sort(lines, {}, &Line::start);
  SymbolTable table;
  for (auto line = lines.begin(), next = line; line != lines.end(); ++line) {
    while (next != lines.end() && next->start <= line->start) ++next;
    if (next != lines.end() && line->name_length > 0 && next->start - line->start < kLargestKernelFunction)
      table.add(line->start, next->start - line->start, {&names[line->name_offset], line->name_length});
  }
  table.finish();
  return table;
}

double share_in_kernel_or_jit(const Trace& trace) {
  const auto count = std::ranges::count_if(trace.events.samples, [&](const Sample& sample) {
    const ModuleKind kind = trace.modules[trace.locations[trace.nodes[sample.stack].location].module].kind;
    return kind == ModuleKind::kernel || kind == ModuleKind::anonymous;
  });
  return static_cast<double>(count) / static_cast<double>(trace.events.samples.size() + 1);
}

}  // namespace

/// Anyone can put a file into /tmp, and an earlier process with this pid may have left one.
void NameKeeper::Jit::open_map() {
  if (map) return;
  const std::string name = fmt::format("/tmp/perf-{}.map", source.inner_pid);
  std::string path = fmt::format("/proc/{}/root{}", source.pid, name);
  if (!path_exists(path) && source.pid == source.inner_pid) path = name;
  const auto trusted = [&](uid_t owner) { return owner == 0 || owner == geteuid() || users.contains(owner); };
  const auto refuse = [&](const std::string& why) { refusal = fmt::format("{} was ignored: {}", name, why); };

  struct stat entry{};  // The link itself, if it is one
  if (lstat(path.c_str(), &entry) != 0) return;
  if (!trusted(entry.st_uid))
    return refuse(fmt::format(
        "it belongs to user {}, {}", entry.st_uid,
        users.empty() ? "and the process ended before its user was known" : "who did not run the process"));
  Fd file = Fd::open_regular(path);
  struct stat status{};
  if (!file || fstat(file.get(), &status) != 0) return refuse(std::strerror(errno));
  // Another user's link must not make us read what that user could not.
  const bool may_link = entry.st_uid == status.st_uid || entry.st_uid == geteuid();
  if (!trusted(status.st_uid) || !may_link)
    return refuse(fmt::format("it is a link to a file of user {}", status.st_uid));

  refusal.clear();
  constexpr Nanos kTimestampGrain = 20 * kMillisecond;
  if (to_nanos(status.st_mtim) >= source.started_realtime - kTimestampGrain) map = std::move(file);
}

void NameKeeper::close() {
  catch_up();
  forget_jits();
}

void NameKeeper::keep(const Trace& trace, const std::vector<NameSource>& sources) {
  std::vector<std::vector<uint64_t>> addresses(trace.modules.size());
  for (const Location& location : trace.locations) addresses[location.module].push_back(location.address);
  for (size_t id = 1; id < addresses.size(); ++id) {
    const Module& module = trace.modules[id];
    if (module.kind == ModuleKind::anonymous) note_jit(module.key(), sources[id], addresses[id]);
    if (module.kind == ModuleKind::elf) keep(module, sources[id], std::move(addresses[id]));
    if (module.kind != ModuleKind::kernel) continue;
    kernel_ = module;
    kernel_addresses_.insert(kernel_addresses_.end(), addresses[id].begin(), addresses[id].end());
  }
  // Where they name much of the run, a kill must not find us without them.
  const bool pressing = caught_up_ == created_ && share_in_kernel_or_jit(trace) > kPressingShare;
  if (pressing || now() - caught_up_ > kCatchUpInterval || kernel_addresses_.size() > kMaxWaitingAddresses)
    catch_up();
}

void NameKeeper::keep(const Module& module, const NameSource& source, std::vector<uint64_t> addresses) {
  const SymbolTable* table = table_for(module, source);
  if (!table) return report_not_kept(addresses.size(), module.path + " was overwritten");
  std::ranges::sort(addresses);
  std::vector<Symbol> symbols;
  for (const uint64_t address : addresses)
    if (auto symbol = table->find(address);
        symbol && (symbols.empty() || symbols.back().start != symbol->start))
      symbols.push_back(std::move(*symbol));
  save(module.key(), std::move(symbols));
}

void NameKeeper::catch_up() {
  caught_up_ = now();
  if (!kernel_addresses_.empty()) keep(kernel_, {}, std::exchange(kernel_addresses_, {}));
  read_jit_maps();
}

const SymbolTable* NameKeeper::table_for(const Module& module, const NameSource& source) {
  auto found = tables_.find(module.key());
  if (found == tables_.end()) {
    Table table;
    if (module.kind == ModuleKind::kernel) {
      table.symbols = kernel_symbols();
    } else {
      const auto binary = ElfFile::open(source.file, ElfFile::Access::read);
      if (!binary) return nullptr;
      const auto debug =
          find_debug_file(binary.get(), module.path, module.build_id, {}, ElfFile::Access::read);
      table.symbols = SymbolTable::of(binary.get(), debug.get());
      if (source.file->version() != source.version) return nullptr;
    }
    size_t memory = table.symbols.memory();
    for (const auto& [key, other] : tables_) memory += other.symbols.memory() + kKiB;
    while (memory > kTableBudget && !tables_.empty()) {
      const auto oldest =
          std::ranges::min_element(tables_, {}, [](const auto& at) { return at.second.last_used; });
      memory -= oldest->second.symbols.memory() + kKiB;
      tables_.erase(oldest);
    }
    found = tables_.emplace(module.key(), std::move(table)).first;
  }
  found->second.last_used = ++uses_;
  return &found->second.symbols;
}

void NameKeeper::note_jit(uint64_t key, const NameSource& source, const std::vector<uint64_t>& addresses) {
  if (jit_addresses_ > kMaxWaitingAddresses || jits_.size() > kMaxJitProcesses) {
    read_jit_maps();
    forget_jits();
  }
  Jit& jit = jits_.try_emplace(key, Jit{source}).first->second;
  if (source.user) jit.users.insert(*source.user);
  jit.open_map();  // Now, while the process's own /tmp can be reached
  for (const uint64_t address : addresses) jit_addresses_ += jit.addresses.insert(address).second;
}

void NameKeeper::read_jit_maps() {
  for (auto& entry : jits_) {
    Jit& jit = entry.second;
    jit.open_map();
    std::vector<Symbol> symbols;
    for_each_line(jit.map, [&](std::string_view line) {
      const auto start = take_hex(line);
      const auto size = take_hex(line);
      if (!start || !size || symbols.size() == kMaxWaitingAddresses) return;
      const auto sampled = jit.addresses.lower_bound(*start);
      if (sampled != jit.addresses.end() && *sampled - *start < *size)
        symbols.push_back({*start, *size, std::string(trim(line))});
    });
    save(entry.first, std::move(symbols));
  }
}

void NameKeeper::forget_jits() {
  for (const auto& [key, jit] : jits_)
    if (!jit.refusal.empty()) report_not_kept(jit.addresses.size(), jit.refusal);
  jits_.clear();
  jit_addresses_ = 0;
}

void NameKeeper::save(uint64_t key, std::vector<Symbol> symbols) {
  if (saved_.size() > kMaxRemembered) saved_.clear();
  const auto identity = [&](const Symbol& symbol) {
    return hash_bytes(symbol.name, hash_mix(key, symbol.start));
  };
  std::erase_if(symbols, [&](const Symbol& symbol) { return saved_.contains(identity(symbol)); });
  for (auto first = symbols.begin(), last = first; first != symbols.end(); first = last) {
    for (size_t text = 0; last != symbols.end() && text < kTextPerRecord; ++last)
      text += last->name.size() + sizeof(Symbol);
    const std::string record = encode_names(key, {first, last});
    if (file_bytes_ + record.size() > kMaxNamesFileBytes)
      return report_not_kept(symbols.end() - first, "they pass " + format_size(kMaxNamesFileBytes));
    if (!file_) file_ = Fd::open(path_, O_WRONLY | O_CREAT);
    if (!file_ || !file_.write_at(file_bytes_, record)) {
      report_not_kept(symbols.end() - first, std::strerror(errno));
      std::ignore = ftruncate(file_.get(), static_cast<off_t>(file_bytes_));
      return;
    }
    file_bytes_ += record.size();
    ledger_.update([&](Manifest& manifest) { manifest.names_bytes = file_bytes_; });
    for (auto symbol = first; symbol != last; ++symbol) saved_.insert(identity(*symbol));
  }
}

void NameKeeper::report_not_kept(size_t count, std::string why) {
  ledger_.record({Cause::names_not_kept, count, 0, 0, 0, std::move(why)});
}

}  // namespace candor
