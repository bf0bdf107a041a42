#include "collector/stacks/python/variables.h"

#include <algorithm>
#include <set>

namespace candor::python {
namespace {

constexpr uint32_t kSamplesRemembered = 1 << 14;
constexpr uint32_t kLeastSamples = 8;
constexpr double kUsual =
    0.85;  // The rest is for calls and returns, when the variables disagree for a moment.
constexpr double kAlways = 0.95;
constexpr size_t kMaxCallSites = 512;
constexpr size_t kMaxLines = size_t{1} << 15;
constexpr size_t kBytesPerLine = 32;

}  // namespace

void Variables::Tally::begin_sample() {
  if (samples == kSamplesRemembered) {
    for (uint32_t& count : counts) count /= 2;
    samples /= 2;
  }
  ++samples;
}

size_t Variables::Tally::leader(size_t words) const {
  return std::max_element(counts.begin(), counts.begin() + static_cast<ptrdiff_t>(words)) - counts.begin();
}

std::optional<uint64_t> Variables::Tally::count_and_choose(std::span<const size_t> words,
                                                           const EvaluatorFrame& frame) {
  begin_sample();
  for (const size_t word : words) ++counts[word];
  const uint32_t most = counts[leader()];
  std::set<uint64_t> values;
  for (const size_t word : words)
    if (counts[word] >= kUsual * most) values.insert(frame.words[word]);
  return values.size() == 1 ? std::optional(*values.begin()) : std::nullopt;
}

Variables::Pointers Variables::follow(const Look& look, const EvaluatorFrame& frame) {
  Pointers pointers{frame, std::vector<CodePointer>(kMaxWords)};
  for (size_t word = 0; word < frame.words.size(); ++word)
    if (frame.words[word] != 0) pointers.codes[word] = codes_.holding(look, frame.words[word]);
  return pointers;
}

/// A short function may never have been met by a read.
void Variables::read_unknown_code(const Look& look, const EvaluatorFrame& frame) {
  const auto usual_word = [&](const Tally& tally) -> uint64_t {
    const size_t word = tally.leader();
    return tally.counts[word] > 0 && word < frame.words.size() ? frame.words[word] : 0;
  };
  const uint64_t address = usual_word(!layout_.inlines_calls()      ? objects_
                                      : layout_.minor_version == 11 ? starts_
                                                                    : changes_);
  if (address == 0) return;
  if (layout_.inlines_calls())
    codes_.search_before(look, address);
  else
    codes_.at(look, address);
}

void Variables::count_changes(const Pointers& pointers) {
  changes_.begin_sample();
  for (size_t word = 0; word < pointers.frame.words.size(); ++word) {
    const uint64_t value = pointers.frame.words[word];
    if (pointers.is_instruction(word) && std::exchange(last_instructions_[word], value) != value)
      ++changes_.counts[word];
  }
}

void Variables::count_starts(const Pointers& pointers, const CodePointer& in_registers) {
  starts_.begin_sample();
  for (size_t word = 0; word < pointers.frame.words.size(); ++word) {
    const bool is_contradicted = in_registers && pointers.codes[word] != in_registers;
    if (pointers.is_start(word) && !is_contradicted) ++starts_.counts[word];
  }
}

CodePointer Variables::owner_of(const Look& look, uint64_t bytecode, const EvaluatorFrame& frame) {
  const size_t usual = objects_.leader();
  std::vector<size_t> owners;
  for (size_t word = 0; word < frame.words.size(); ++word) {
    const bool is_worth_reading = word == usual || codes_.knows(frame.words[word]);
    const CodePointer code = is_worth_reading ? codes_.at(look, frame.words[word]) : nullptr;
    if (code && code->bytecode.start == bytecode) owners.push_back(word);
  }
  const std::optional<uint64_t> address = objects_.count_and_choose(owners, frame);
  return address ? codes_.at(look, *address) : nullptr;
}

CodePointer Variables::code_in_registers(const Pointers& pointers) const {
  const size_t usual = changes_.leader(kRegisterWords);
  if (changes_.counts[usual] >= kLeastSamples && pointers.codes[usual]) return pointers.codes[usual];
  std::set<CodePointer> codes(pointers.codes.begin(), pointers.codes.begin() + kRegisterWords);
  codes.erase(nullptr);
  return codes.size() == 1 ? *codes.begin() : nullptr;
}

/// Only for a build that keeps it on the stack all the time.
std::optional<size_t> Variables::slot_of_next_instr() const {
  const size_t leader = changes_.leader();
  const uint32_t in_register = changes_.counts[changes_.leader(kRegisterWords)];
  if (changes_.counts[leader] < kLeastSamples + 4 * in_register) return std::nullopt;
  return leader;
}

CodePointer Variables::code_on_stack(const Pointers& pointers) const {
  if (layout_.minor_version == 11) {
    const size_t start = starts_.leader();
    return pointers.is_start(start) && starts_.is_usual(start, kUsual) ? pointers.codes[start] : nullptr;
  }
  const std::optional<size_t> slot = slot_of_next_instr();
  return slot ? pointers.codes[*slot] : nullptr;
}

/// The values that can be `next_instr`. While it is put aside for a call, it has one slot at each call site.
std::vector<uint64_t> Variables::instructions_in(const CodePointer& code, const Pointers& pointers) {
  const EvaluatorFrame& frame = pointers.frame;
  const auto is_in_code = [&](size_t word) {
    return pointers.is_instruction(word) && pointers.codes[word] == code;
  };
  const size_t usual = slot_of_next_instr().value_or(changes_.leader(kRegisterWords));
  if (is_in_code(usual) && usual < kRegisterWords) return {frame.words[usual]};
  std::vector<uint64_t> values;
  for (size_t word = 0; word < kRegisterWords; ++word)
    if (is_in_code(word)) values.push_back(frame.words[word]);
  if (!values.empty()) return values;
  if (is_in_code(usual) && layout_.minor_version != 11) return {frame.words[usual]};
  if (frame.is_innermost) return {};

  if (by_call_site_.size() > kMaxCallSites) by_call_site_.clear();
  Tally& site = by_call_site_[frame.address];
  site.begin_sample();
  for (size_t word = kRegisterWords; word < frame.words.size(); ++word) {
    if (!is_in_code(word)) continue;
    ++site.counts[word];
    if (site.is_usual(word, kAlways)) values.push_back(frame.words[word]);
  }
  return values;
}

/// Between two instructions, the one before may not be the one that ran, if there was a jump. So a line gets
/// such a sample only if it is known to run.
uint32_t Variables::line_before(const Code& code, uint64_t next_instr, bool may_be_between) {
  const auto offset = static_cast<uint32_t>(next_instr - code.bytecode.start);
  const uint32_t before = code.lines.line_at(offset - kInstructionBytes);
  const uint32_t after = code.lines.line_at(offset);
  if (before == after || !may_be_between) {
    if (lines_that_ran_.size() > kMaxLines) lines_that_ran_.clear();
    lines_that_ran_.insert(hash_mix(code.serial, before));
    return before;
  }
  for (const uint32_t line : {before, after})
    if (lines_that_ran_.contains(hash_mix(code.serial, line))) return line;
  return 0;
}

std::optional<uint64_t> Variables::frame_of(const CodePointer& code, const EvaluatorFrame& frame) {
  if (code->is_generator) return 0;
  std::vector<size_t> known;
  for (size_t word = 0; word < frame.words.size(); ++word)
    if (frame.words[word] != 0 && callers_.has_seen({code, frame.words[word]})) known.push_back(word);
  return frames_.count_and_choose(known, frame);
}

std::optional<Running> Variables::find_running(const Look& look, const EvaluatorFrame& frame, Nanos time) {
  if (frame.words.empty()) return std::nullopt;
  Pointers pointers = follow(look, frame);
  if (!code_in_registers(pointers) && !code_on_stack(pointers)) {
    read_unknown_code(look, frame);
    pointers.codes = follow(look, frame).codes;
  }
  count_changes(pointers);
  const CodePointer in_registers = code_in_registers(pointers);
  count_starts(pointers, in_registers);

  const CodePointer pointed_into = in_registers ? in_registers : code_on_stack(pointers);
  if (!pointed_into) return std::nullopt;
  Running running{layout_.inlines_calls() ? pointed_into
                                          : owner_of(look, pointed_into->bytecode.start, frame)};
  if (!running.code || !codes_.was_there(*running.code, time)) return std::nullopt;
  if (layout_.inlines_calls()) running.frame = frame_of(running.code, frame);
  std::set<uint32_t> lines;
  for (const uint64_t instruction : instructions_in(pointed_into, pointers))
    lines.insert(line_before(*running.code, instruction, frame.is_innermost));
  if (lines.size() == 1) running.line = *lines.begin();
  return running;
}

size_t Variables::memory() const {
  return sizeof *this + by_call_site_.size() * sizeof(Tally) + lines_that_ran_.size() * kBytesPerLine;
}

}  // namespace candor::python
