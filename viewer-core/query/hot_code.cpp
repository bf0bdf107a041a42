#include "viewer-core/query/hot_code.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/algorithm/hex.hpp>
#include <numeric>
#include <utility>

#include "viewer-core/symbols/disassembler.h"

namespace candor {
namespace {

constexpr double kLeastHotShare = 0.001;
constexpr size_t kMostHotBytes = 8 * kMiB;

Module recorded_module(const ModuleInfo& module) {
  return {ModuleKind::elf, module.path, boost::algorithm::unhex(module.build_id), module.content_hash};
}

}  // namespace

HotCode::HotCode(const Selection& selection, CodeReader& reader)
    : selection_(selection),
      profile_(selection.profile()),
      reader_(reader),
      entries_(selection.totals()),
      addresses_(profile_.first_frame.size() - 1) {
  for (const Entry& entry : entries_) whole_ += selection.value(entry.amounts);
  for (Statement row = profile_.database.prepare("SELECT id, address FROM locations"); row.step();)
    addresses_[checked_id(row.integer(0), addresses_.size())] = row.integer(1);

  std::vector<uint32_t> rows(addresses_.size());
  std::iota(rows.begin(), rows.end(), 0);
  by_location_ = times(rows, std::vector<uint32_t>(rows.size()));
  for (uint32_t location = 1; location < rows.size(); ++location) rows[location] = function_at(location);
  by_function_ = times(rows, std::vector<uint32_t>(profile_.functions.size()));
}

std::vector<CodeTime> HotCode::times(const std::vector<uint32_t>& row_by_location,
                                     const std::vector<uint32_t>& parents) const {
  std::vector<CodeTime> sums(parents.size());
  std::vector<const Entry*> last_counted(parents.size());
  for (const Entry& entry : entries_) {
    const double value = selection_.value(entry.amounts);
    sums[row_by_location[selection_.leaf_of(entry.stack).location]].self += value;
    sums[row_by_location[profile_.stacks[entry.stack].location]].executing += value;
    for (uint32_t stack = entry.stack; stack != 0; stack = profile_.stacks[stack].parent)
      for (uint32_t row = row_by_location[profile_.stacks[stack].location]; row != 0; row = parents[row]) {
        if (std::exchange(last_counted[row], &entry) == &entry) break;
        sums[row].total += value;
      }
  }
  return sums;
}

uint32_t HotCode::hottest_function(bool with_code) const {
  uint32_t hottest = 0;
  for (uint32_t id = 1; id < by_function_.size(); ++id) {
    const ModuleInfo& module = profile_.modules[profile_.functions[id].module];
    if ((with_code ? module.is_file : !module.is_label) && by_function_[id].self > by_function_[hottest].self)
      hottest = id;
  }
  return hottest;
}

void HotCode::read(const std::vector<bool>& wanted) {
  const auto is_wanted = [&](const FrameInfo& frame) { return wanted[frame.function]; };
  read_if([&](uint32_t location) { return std::ranges::any_of(profile_.frames_at(location), is_wanted); });
}

void HotCode::read_hot() {
  const auto is_hot = [&](uint32_t location) {
    const auto is_shown = [&](const FrameInfo& frame) {
      return !selection_.folds_libraries() || selection_.shows(frame, true);
    };
    return by_function_[function_at(location)].total >= kLeastHotShare * whole_ &&
           std::ranges::any_of(profile_.frames_at(location), is_shown);
  };
  read_if(is_hot);
}

std::set<std::string> HotCode::hot_python_files() const {
  std::set<std::string> files;
  for (uint32_t id = 1; id < by_function_.size(); ++id) {
    const FunctionInfo& function = profile_.functions[id];
    const bool is_hot = by_function_[id].total >= kLeastHotShare * whole_;
    if (is_hot && profile_.modules[function.module].is_python && function.file != 0)
      files.insert(profile_.files[function.file]);
  }
  return files;
}

void HotCode::read_if(const std::function<bool(uint32_t)>& is_wanted) {
  std::vector<uint32_t> locations;
  for (uint32_t location = 1; location < addresses_.size(); ++location)
    if (by_location_[location].total > 0 && is_wanted(location)) locations.push_back(location);
  std::ranges::stable_sort(locations, std::greater(), [&](uint32_t location) {
    const CodeTime& function = by_function_[function_at(location)];
    return std::tuple(function.self, function.total, by_location_[location].total);
  });

  std::multimap<uint32_t, size_t> pieces_by_function;
  size_t bytes = 0;
  for (const uint32_t location : locations) {
    const uint32_t function = function_at(location);
    const uint64_t address = addresses_[location];
    const ModuleInfo& module = profile_.modules[profile_.functions[function].module];
    const auto holds_address = [&](const auto& entry) {
      return pieces_[entry.second].code.contains(address);
    };
    const auto [first, last] = pieces_by_function.equal_range(function);
    if (module.is_label || std::any_of(first, last, holds_address)) continue;

    std::variant<FunctionCode, MissingCode> found =
        MissingCode{fmt::format("the code of {} is not in a file", module.name)};
    if (bytes >= kMostHotBytes)
      found = MissingCode{fmt::format("only the hottest {} of code are read", format_size(kMostHotBytes))};
    else if (module.is_file)
      found = reader_.code_at(recorded_module(module), address);
    if (const auto* missing = std::get_if<MissingCode>(&found)) {
      gaps_.try_emplace(missing->reason, Gap{*missing, module.is_file, module.is_system})
          .first->second.self += by_location_[location].self;
      continue;
    }
    pieces_by_function.emplace(function, pieces_.size());
    Piece& piece = pieces_.emplace_back(Piece{function, std::get<FunctionCode>(std::move(found))});
    piece.instructions = disassemble(piece.code);
    bytes += piece.code.bytes.size();
  }

  for (uint32_t location = 1; location < addresses_.size(); ++location) {
    const auto [first, last] = pieces_by_function.equal_range(function_at(location));
    for (auto entry = first; entry != last; ++entry) {
      Piece& piece = pieces_[entry->second];
      if (!piece.code.contains(addresses_[location])) continue;
      const auto next =
          std::ranges::upper_bound(piece.instructions, addresses_[location], {}, &Instruction::address);
      piece.sampled[location] = next - piece.instructions.begin() - 1;
    }
  }
}

std::vector<SourceFrame> HotCode::shown_frames(const Piece& piece, uint64_t address) const {
  const FunctionInfo& function = profile_.functions[piece.function];
  const std::span<const SourceFrame> all = piece.code.frames_at(address);
  std::vector<SourceFrame> frames(all.begin(), all.end());
  if (frames.empty()) frames.emplace_back();
  frames.back().function = function.name;

  const MyCode* my_code = selection_.my_code();
  const auto is_hidden = [&](const SourceFrame& frame) {
    const bool is_library =
        my_code && !my_code->has(profile_.modules[function.module], frame.declared_in, frame.function);
    return is_library || (frame.inlined && !selection_.query().inline_frames);
  };
  if (!std::ranges::all_of(frames, is_hidden)) std::erase_if(frames, is_hidden);
  return frames;
}

}  // namespace candor
