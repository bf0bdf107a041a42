// A loop is a set of instructions that can all reach each other: a strongly connected component of the flow
// graph. Without the edges that lead back to where it is entered, what still forms such a set is an inner
// loop. That also serves for loops with several entries, which compilers make when they unroll.
#include "viewer-core/query/loops.h"

#include <algorithm>
#include <boost/graph/adjacency_list.hpp>
#include <boost/graph/strong_components.hpp>
#include <map>
#include <numeric>
#include <utility>

#include "schemas/base/text.h"
#include "viewer-core/symbols/disassembler.h"

namespace candor {
namespace {

constexpr uint32_t kDeepestLoop = 64;

// What follows a call of these is unrelated code, and would close loops that do not exist.
constexpr std::string_view kNeverReturn =
    "abort abort@* exit exit@* _exit* *longjmp* pthread_exit* __stack_chk_fail* __assert_fail* __chk_fail* "
    "__libc_start_call_main __cxa_throw* __cxa_rethrow* __cxa_bad_* _Unwind_Resume* std::__throw_* "
    "std::terminate* __clang_call_terminate _gfortran_runtime_error* _gfortran_os_error* _gfortran_stop_* "
    "_gfortran_error_stop_* fancy_abort* runtime.panic* runtime.gopanic runtime.morestack* "
    "core::panicking::*";

class LoopFinder {
 public:
  LoopFinder(const FunctionCode& code, std::span<const Instruction> instructions,
             const std::set<uint64_t>& dead_ends)
      : code_(code),
        dead_ends_(dead_ends),
        instructions_(instructions),
        successors_(instructions.size() + 1),
        innermost_(successors_.size(), kNoLoop) {}

  std::vector<Loop> find() {
    add_edges();
    for (uint32_t from = 0; from < successors_.size(); ++from)
      for (const uint32_t to : successors_[from]) predecessors_.emplace(to, from);
    is_header_.resize(successors_.size());
    std::vector<uint32_t> all(successors_.size());
    std::iota(all.begin(), all.end(), 0);
    find_within(all, kNoLoop);
    for (uint32_t at = 0; at < instructions_.size(); ++at)
      if (innermost_[at] != kNoLoop) loops_[innermost_[at]].own.push_back(at);
    return std::move(loops_);
  }

 private:
  bool returns(const Instruction& call) const {
    if (call.target && dead_ends_.contains(*call.target)) return false;
    const auto callee = code_.targets.find(call.target.value_or(call.slot.value_or(0)));
    return callee == code_.targets.end() || !matches_any(kNeverReturn, callee->second);
  }

  void add_edges() {
    // A jump through a table goes to code that nothing else leads to. One more node stands for all such
    // tables.
    const auto tables = static_cast<uint32_t>(instructions_.size());
    std::vector<bool> is_led_to(successors_.size());
    const auto add_edge = [&](uint32_t from, uint32_t to) {
      successors_[from].push_back(to);
      is_led_to[to] = true;
    };
    for (uint32_t at = 0; at < tables; ++at) {
      const Instruction& instruction = instructions_[at];
      const Flow flow = instruction.flow;
      if (flow == Flow::jump && !instruction.target && !instruction.slot) add_edge(at, tables);
      if (flow == Flow::call || !instruction.target) continue;
      const auto target =
          std::ranges::lower_bound(instructions_, *instruction.target, {}, &Instruction::address);
      if (target != instructions_.end() && target->address == instruction.target)
        add_edge(at, target - instructions_.begin());
    }
    for (uint32_t at = 0; at < tables; ++at) {
      const Instruction& instruction = instructions_[at];
      const bool is_orphan = at > 0 && !is_led_to[at];
      const bool is_padding = is_orphan && matches_any("nop* int3 udf", instruction.mnemonic);
      if (is_orphan && !is_padding && is_led_to[tables]) add_edge(tables, at);
      const Flow flow = instruction.flow;
      const bool goes_on =
          flow == Flow::next || flow == Flow::branch || (flow == Flow::call && returns(instruction));
      if (goes_on && !is_padding && at + 1 < tables) add_edge(at, at + 1);
    }
  }

  /// The sets of `nodes` that have a cycle, without the edges to the headers of loops that are known.
  std::vector<std::vector<uint32_t>> cycles_among(const std::vector<uint32_t>& nodes) const {
    boost::adjacency_list<> graph(nodes.size());
    for (size_t from = 0; from < nodes.size(); ++from)
      for (const uint32_t successor : successors_[nodes[from]]) {
        const auto to = std::ranges::lower_bound(nodes, successor);
        if (to != nodes.end() && *to == successor && !is_header_[successor])
          boost::add_edge(from, to - nodes.begin(), graph);
      }
    std::vector<uint32_t> component(nodes.size());
    std::vector<std::vector<uint32_t>> sets(boost::strong_components(graph, component.data()));
    for (size_t i = 0; i < nodes.size(); ++i) sets[component[i]].push_back(nodes[i]);
    std::erase_if(sets, [&](const std::vector<uint32_t>& set) {
      return set.size() == 1 && (is_header_[set[0]] || std::ranges::count(successors_[set[0]], set[0]) == 0);
    });
    std::ranges::sort(sets);
    return sets;
  }

  void find_within(const std::vector<uint32_t>& nodes, uint32_t parent) {
    for (const std::vector<uint32_t>& members : cycles_among(nodes)) {
      const auto id = static_cast<uint32_t>(loops_.size());
      loops_.push_back({parent, parent == kNoLoop ? 1 : loops_[parent].depth + 1});
      for (const uint32_t member : members) innermost_[member] = id;
      mark_headers(members);
      if (loops_[id].depth < kDeepestLoop) find_within(members, id);
      loops_[id].test = test_of(id, members);
    }
  }

  void mark_headers(const std::vector<uint32_t>& members) {
    bool has_entry = false;
    for (const uint32_t member : members) {
      const auto [first, last] = predecessors_.equal_range(member);
      const auto is_outside = [&](const auto& edge) { return innermost_[edge.second] != innermost_[member]; };
      is_header_[member] = member == 0 || std::any_of(first, last, is_outside);
      has_entry |= is_header_[member];
    }
    if (!has_entry) is_header_[members[0]] = true;
  }

  /// The best is a branch that either leaves the loop or goes back. Of equals, the last.
  uint32_t test_of(uint32_t id, const std::vector<uint32_t>& members) const {
    const auto rank = [&](uint32_t at) {
      if (at == instructions_.size()) return std::tuple(false, false, false, 0U);
      const auto leaves = [&](uint32_t to) { return !std::ranges::binary_search(members, to); };
      const auto goes_back = [&](uint32_t to) { return is_header_[to] && innermost_[to] == id; };
      return std::tuple(innermost_[at] == id, std::ranges::any_of(successors_[at], leaves),
                        std::ranges::any_of(successors_[at], goes_back), at);
    };
    return std::ranges::max(members, {}, rank);
  }

  const FunctionCode& code_;
  const std::set<uint64_t>& dead_ends_;
  std::span<const Instruction> instructions_;
  std::vector<std::vector<uint32_t>> successors_;
  std::multimap<uint32_t, uint32_t> predecessors_;
  std::vector<uint32_t> innermost_;  // The loop of each instruction
  std::vector<bool> is_header_;
  std::vector<Loop> loops_;
};

}  // namespace

bool never_returns(const FunctionCode& code, std::span<const Instruction> instructions) {
  const auto may_leave = [&](const Instruction& instruction) {
    if (instruction.flow == Flow::stop) return !matches_any("ud2 hlt int3 brk udf", instruction.mnemonic);
    const bool jumps = instruction.flow == Flow::jump || instruction.flow == Flow::branch;
    return jumps && !(instruction.target && code.contains(*instruction.target));
  };
  // Hand-written code may run on into the next symbol.
  return std::ranges::none_of(instructions, may_leave) && instructions.back().flow != Flow::next &&
         instructions.back().flow != Flow::branch;
}

std::vector<Loop> find_loops(const FunctionCode& code, std::span<const Instruction> instructions,
                             const std::set<uint64_t>& dead_ends) {
  return LoopFinder(code, instructions, dead_ends).find();
}

Arithmetic arithmetic_of(const Loop& loop, uint16_t machine, std::span<const Instruction> instructions) {
  std::vector<Effect> effects;
  uint32_t written = 0;
  uint32_t for_addresses = 0;
  for (const uint32_t at : loop.own) {
    effects.push_back(effect_of(machine, instructions[at]));
    written |= effects.back().writes;
    for_addresses |= effects.back().addresses;
  }
  for (uint32_t before = 0; std::exchange(before, for_addresses) != for_addresses;)
    for (const Effect& effect : effects)
      if (effect.writes & for_addresses) for_addresses |= effect.reads;

  Arithmetic arithmetic;
  std::map<uint32_t, uint32_t> count_by_width;
  for (const Effect& effect : effects) {
    const bool is_counter = effect.is_step && (effect.reads & ~effect.writes & written) == 0;
    const bool is_bookkeeping =
        effect.kind == Effect::Kind::integer && (is_counter || (effect.writes & for_addresses));
    if (effect.kind == Effect::Kind::other || is_bookkeeping) continue;
    ++arithmetic.all;
    if (effect.kind != Effect::Kind::packed) continue;
    ++arithmetic.packed;
    ++count_by_width[effect.vector_bits];
  }
  for (uint32_t most = 0; const auto& [bits, count] : count_by_width)
    if (count >= most) std::tie(arithmetic.vector_bits, most) = std::tie(bits, count);
  return arithmetic;
}

}  // namespace candor
