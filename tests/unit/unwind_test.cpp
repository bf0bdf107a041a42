// The unwinder, on stacks that are arrays.
#include <dwarf.h>
#include <unistd.h>

#include <functional>
#include <map>
#include <random>

#include "collector/host/live_host.h"
#include "collector/stacks/recovery.h"
#include "collector/tasks/address_space.h"
#include "collector/unwind/last_walk.h"
#include "collector/unwind/rule_table.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

using Kind = Rule::Kind;
using Addresses = std::vector<uint64_t>;

/// Function N spans the addresses from N * 0x100, and has one rule.
class FakeCode : public CodeMap {
 public:
  std::map<uint64_t, Rule> rules{{1, {Kind::root}}};
  std::map<uint64_t, Rule> rules_in_code;

  size_t lookups = 0;

  const Site& locate(uint64_t pc, bool is_return) override {
    ++lookups;
    const auto found = rules.find((pc - is_return) / 0x100);
    site_ = found == rules.end() ? Site{{nullptr, pc}}
                                 : Site{{nullptr, pc - is_return}, found->second, ModuleKind::elf};
    return site_;
  }
  const Site& read_code(CodeAddress place, bool) override {
    const auto found = rules_in_code.find(place.address / 0x100);
    site_ = found == rules_in_code.end() ? Site{place}
                                         : Site{place, found->second, ModuleKind::elf, RuleOrigin::code};
    return site_;
  }
  CodeAddress function_start(CodeAddress place) override { return {nullptr, place.address / 0x100 * 0x100}; }
  bool in_plt(CodeAddress) override { return false; }
  bool call_reaches(uint64_t target, uint64_t pc) override { return target / 0x100 == pc / 0x100; }

 private:
  Site site_;
};

Rule frame_of(int32_t bytes) { return {Kind::simple, arch::kStackPointer, -8, bytes}; }

Rule based_on_frame_pointer() {
  Rule rule{Kind::simple, arch::kFramePointer, -8, 16};
  rule.saved[std::ranges::find(arch::kCalleeSaved, arch::kFramePointer) - arch::kCalleeSaved.begin()] = -16;
  return rule;
}

uint64_t address_of(const uint64_t& word) { return reinterpret_cast<uintptr_t>(&word); }

struct Walk {
  Cursor cursor;
  std::vector<Frame> frames;

  Walk(uint64_t pc, const uint64_t& top) {
    cursor.registers.set(arch::kProgramCounter, pc);
    cursor.registers.set(arch::kStackPointer, address_of(top));
  }
  StackEnd over(std::span<const uint64_t> window, CodeMap& code) {
    StackMemory memory(address_of(window[0]),
                       {reinterpret_cast<const char*>(window.data()), window.size_bytes()});
    return unwind(cursor, code, memory, frames);
  }
  Addresses addresses() const {
    Addresses all;
    for (const Frame& frame : frames) all.push_back(frame.place.address);
    return all;
  }
};

TEST_CASE("simple rules lead to the root, and every other end has its reason") {
  FakeCode code;
  code.rules.insert(
      {{2, frame_of(16)}, {3, frame_of(32)}, {4, {Kind::misplaced}}, {5, {Kind::none}}, {6, frame_of(0)}});
  alignas(16) uint64_t stack[] = {0, 0, 0, 0x210, 0, 0x110};
  Walk whole(0x305, stack[0]);
  CHECK(whole.over(stack, code) == StackEnd::exact);
  CHECK(whole.addresses() == Addresses{0x305, 0x20f, 0x10f});
  CHECK(Walk(0x305, stack[0]).over(std::span(stack).first(5), code) == StackEnd::beyond_window);
  CHECK(Walk(0x605, stack[0]).over(stack, code) == StackEnd::bad_unwind_info);
  for (const auto& [word, end] :
       {std::pair{0x910, StackEnd::unmapped_code}, std::pair{0x410, StackEnd::bad_unwind_info},
        std::pair{0x510, StackEnd::no_unwind_info}, std::pair{0, StackEnd::bad_unwind_info}}) {
    stack[3] = word;
    CHECK(Walk(0x305, stack[0]).over(stack, code) == end);
  }
}

/// A stack on which functions 2 to 5 call each other and return at random. Returned frames stay in memory.
/// Function 4 keeps a frame pointer and has frames of any size; function 5 uses that register for itself.
class RandomCalls {
 public:
  explicit RandomCalls(uint64_t seed) : random_(seed) {
    code.rules.insert(
        {{2, frame_of(16)}, {3, frame_of(32)}, {4, based_on_frame_pointer()}, {5, based_on_frame_pointer()}});
    code.rules[5].cfa_register = arch::kStackPointer;
  }

  void go_on() {
    for (uint64_t returns = random_() % 8; returns > 0 && calls_.size() > 1; --returns) calls_.pop_back();
    for (uint64_t more = random_() % 10; more > 0 && calls_.back().top > kLargestFrame; --more) call();
  }

  /// It sees at most `words` of the stack.
  Walk walk(size_t words, LastWalk* last_walk, StackEnd& end) {
    const Call& now = calls_.back();
    Walk walk = innermost_frame();
    const size_t bytes = std::min(words, stack_.size() - now.top) * sizeof(uint64_t);
    StackMemory memory(address_of(stack_[now.top]), {reinterpret_cast<const char*>(&stack_[now.top]), bytes});
    end = unwind(walk.cursor, code, memory, walk.frames, last_walk);
    return walk;
  }

  /// The callers alone, from the live stack.
  Walk walk_snapshot(LastWalk* last_walk, StackEnd& end) {
    Walk walk = innermost_frame();
    StackSnapshot snapshot;
    snapshot.take(live_host(), getpid());
    StackMemory memory(snapshot);
    end = unwind_callers(walk.cursor, code, memory, walk.frames, kMaxStackFrames, last_walk);
    return walk;
  }

  FakeCode code;

 private:
  static constexpr size_t kLargestFrame = 8;
  struct Call {
    uint64_t function;
    size_t top;
    uint64_t frame_pointer;
  };

  Walk innermost_frame() const {
    const Call& now = calls_.back();
    Walk walk(now.function * 0x100 + 5, stack_[now.top]);
    walk.cursor.registers.set(arch::kFramePointer, now.frame_pointer);
    return walk;
  }

  void call() {
    const Call caller = calls_.back();
    constexpr uint64_t kFunctions[] = {2, 2, 2, 2, 3, 3, 3, 5, 4};
    Call callee{kFunctions[random_() % std::size(kFunctions)], caller.top - 2, caller.frame_pointer};
    stack_[caller.top - 1] = caller.function * 0x100 + 0x10 + random_() % 2;
    if (callee.function >= 4) stack_[callee.top] = caller.frame_pointer;
    if (callee.function == 5) callee.frame_pointer = random_();
    if (callee.function == 4) callee.frame_pointer = address_of(stack_[callee.top]);
    if (callee.function == 4) callee.top -= 2 * (random_() % 3);
    if (callee.function == 3) callee.top -= 2;
    calls_.push_back(callee);
  }

  std::mt19937_64 random_;
  std::array<uint64_t, 128> stack_{};
  std::vector<Call> calls_{{1, stack_.size() - 2, 0}};
};

/// Walks many stacks of `calls`, each afresh and with the last walk.
void check_reuse(RandomCalls& calls, const std::function<Walk(LastWalk*, StackEnd&)>& walk_with) {
  LastWalk last_walk;
  size_t fresh_lookups = 0;
  size_t lookups = 0;
  for (int sample = 0; sample < 5000; ++sample) {
    calls.go_on();
    StackEnd fresh_end{};
    StackEnd end{};
    const Walk fresh = walk_with(nullptr, fresh_end);
    fresh_lookups += std::exchange(calls.code.lookups, 0);
    const Walk walk = walk_with(&last_walk, end);
    lookups += std::exchange(calls.code.lookups, 0);
    REQUIRE(end == fresh_end);
    REQUIRE(walk.addresses() == fresh.addresses());
    REQUIRE((walk.cursor == fresh.cursor));
  }
  CHECK(lookups < fresh_lookups * 9 / 10);
}

TEST_CASE("a walk that reuses the last one's outer frames gives what a fresh one does, with fewer lookups") {
  for (const size_t window_words : {128, 60}) {
    RandomCalls calls(window_words);
    check_reuse(calls,
                [&](LastWalk* last_walk, StackEnd& end) { return calls.walk(window_words, last_walk, end); });
  }
}

TEST_CASE("a walk through a snapshot can reuse the last one's outer frames too") {
  RandomCalls calls(1);
  check_reuse(calls, [&](LastWalk* last_walk, StackEnd& end) {
    Walk walk = calls.walk_snapshot(last_walk, end);
    REQUIRE(end == StackEnd::exact);
    return walk;
  });
}

TEST_CASE("a call that ends its function belongs to that function") {
  FakeCode code;
  code.rules.insert({{2, frame_of(16)}, {3, frame_of(16)}});
  alignas(16) const uint64_t stack[] = {0, 0x200};
  Walk walk(0x305, stack[0]);
  CHECK(walk.over(stack, code) == StackEnd::exact);
  CHECK(walk.addresses() == Addresses{0x305, 0x1ff});
}

TEST_CASE("frame pointers cross code without tables, and that is counted") {
  FakeCode code;
  code.rules.insert({{2, based_on_frame_pointer()}, {3, {Kind::none}}});
  alignas(16) uint64_t stack[] = {0, 0, 0, 0x210, 0, 0, 0, 0x110};
  stack[2] = address_of(stack[6]);
  Walk walk(0x305, stack[0]);
  walk.cursor.registers.set(arch::kFramePointer, address_of(stack[2]));
  CHECK(walk.over(stack, code) == StackEnd::exact);
  CHECK(walk.addresses() == Addresses{0x305, 0x20f, 0x10f});
  CHECK(walk.cursor.frame_pointers);
}

TEST_CASE("without its frame pointer, a frame is searched for a call that leads to it") {
  FakeCode code;
  code.rules.insert({{2, frame_of(16)}, {3, based_on_frame_pointer()}, {4, frame_of(16)}});
  code.rules[2].call_distance = 0x300 - 0x210;
  code.rules[4].call_distance = 0x700 - 0x410;  // Left over from an earlier call
  alignas(16) const uint64_t stack[] = {0, 0x410, 0, 0x210, 0, 0x110};
  Walk walk(0x305, stack[0]);
  CHECK(walk.over(stack, code) == StackEnd::exact);
  CHECK(walk.addresses() == Addresses{0x305, 0x20f, 0x10f});
  CHECK(walk.cursor.inferred);
}

TEST_CASE("a table that leads to no return address gets a second opinion from the code") {
  FakeCode code;
  code.rules.insert({{2, frame_of(16)}, {3, frame_of(16)}});
  code.rules_in_code[3] = frame_of(32);
  alignas(16) uint64_t stack[] = {0, 0x999, 0, 0x210, 0, 0x110};
  Walk walk(0x305, stack[0]);
  CHECK(walk.over(stack, code) == StackEnd::exact);
  CHECK(walk.addresses() == Addresses{0x305, 0x20f, 0x10f});
  CHECK(walk.cursor.inferred);

  stack[5] = 0x999;
  Walk unconfirmed(0x305, stack[0]);
  CHECK(unconfirmed.over(stack, code) != StackEnd::exact);
  CHECK(unconfirmed.addresses() == Addresses{0x305});
}

TEST_CASE("a rule can use the length of SVE vectors") {
  constexpr uint64_t kVg = 46;
  Registers registers;
  registers.set(7, 0x1000);
  StackMemory memory(0, {});
  Expression cfa{{DW_OP_breg7, 16}, {DW_OP_bregx, kVg}, {DW_OP_lit8}, {DW_OP_mul}, {DW_OP_plus}};
  CHECK_FALSE(evaluate(cfa, registers, 0, memory).has_value());
  bind_register(cfa, kVg, 4);
  CHECK(evaluate(cfa, registers, 0, memory).value_or(Evaluated()).value == 0x1030);
}

TEST_CASE("expressions compute, and malformed ones end") {
  Registers registers;
  registers.set(7, 0x1000);
  registers.set(16, 0x2c);
  const uint64_t word = 99;
  StackMemory memory(0x1008, {reinterpret_cast<const char*>(&word), sizeof word});
  const auto value = [&](const Expression& expression) {
    return evaluate(expression, registers, 0x500, memory).value_or(Evaluated{404}).value;
  };
  // The frame address of a PLT stub, which depends on how far it has got
  CHECK(value({{DW_OP_breg7, 8},
               {DW_OP_breg16},
               {DW_OP_lit15},
               {DW_OP_and},
               {DW_OP_lit11},
               {DW_OP_ge},
               {DW_OP_lit3},
               {DW_OP_shl},
               {DW_OP_plus}}) == 0x1010);
  CHECK(value({{DW_OP_breg7, 8}, {DW_OP_deref}}) == 99);
  CHECK(value({{DW_OP_call_frame_cfa}, {DW_OP_plus_uconst, 8}}) == 0x508);
  CHECK(value({{DW_OP_lit1}, {DW_OP_lit2}, {DW_OP_lit4}, {DW_OP_rot}, {DW_OP_plus}, {DW_OP_minus}}) == 1);
  CHECK(value({{DW_OP_plus}}) == 404);
  CHECK(value({{DW_OP_breg3}}) == 404);
  CHECK(value({{DW_OP_lit1}, {DW_OP_lit0}, {DW_OP_div}}) == 404);
  CHECK(value({{DW_OP_skip, static_cast<uint64_t>(-3)}}) == 404);
}

TEST_CASE("a new mapping replaces just the addresses that it covers") {
  FileThread thread;
  CodeFiles files(live_host(), thread);
  AddressSpace space(files, 1, 0);
  const auto map = [&](uint64_t start, uint64_t size, std::string_view path) {
    space.map({.start = start, .size = size, .offset = 0x10, .inode = 1, .path = path});
  };
  const auto at = [&](uint64_t pc) {
    const CodeAddress place = space.find(pc, 0);
    return place.code ? place.code->module().path + "+" + std::to_string(place.address) : "none";
  };
  map(1000, 300, "/missing/a");
  map(1100, 100, "/missing/b");
  CHECK(at(999) == "none");
  CHECK(at(1099) == "/missing/a+115");
  CHECK(at(1100) == "/missing/b+16");
  CHECK(at(1200) == "/missing/a+216");
  CHECK(at(1300) == "none");
}

TEST_CASE("the table of rules keeps what it knows when it grows") {
  constexpr int32_t kAddresses = 5000;  // It grows twice.
  CodeFile code(Module{ModuleKind::elf, "/app"});
  const auto place_of = [&](int32_t number) { return CodeAddress{&code, static_cast<uint64_t>(number)}; };
  RuleTable table;
  for (int32_t number = 0; number < kAddresses; ++number)
    table.insert({place_of(number), false, false}, {place_of(number), frame_of(number)});
  int32_t kept = 0;
  for (int32_t number = 0; number < kAddresses; ++number) {
    const CodeMap::Site* site = table.find({place_of(number), false, false});
    if (!site) continue;
    REQUIRE(site->rule.cfa_offset == number);
    ++kept;
  }
  CHECK(kept > kAddresses * 9 / 10);  // A full set pushes its oldest out.
}

/// Five frames of function 2 under a caller; the copy holds the inner three. Snapshots read this process.
struct DeepStack {
  FakeCode code;
  alignas(16) uint64_t stack[12] = {0, 0x210, 0, 0x210, 0, 0x210, 0, 0x210, 0, 0x310, 0, 0x110};
  Recovery recovery;

  DeepStack() { code.rules.insert({{2, frame_of(16)}, {3, frame_of(16)}, {4, frame_of(16)}}); }

  /// Takes a sample, lets the thread change one word, and takes a snapshot.
  StackEnd sample_then_set(size_t index, uint64_t word) {
    Walk walk(0x205, stack[0]);
    REQUIRE(walk.over(std::span(stack).first(6), code) == StackEnd::beyond_window);
    stack[index] = word;
    recovery.take_snapshot(live_host(), getpid());
    return recovery.complete(now(), walk.cursor, walk.frames, code);
  }
};

TEST_CASE("outer frames are recovered only on evidence") {
  DeepStack deep;
  CHECK(deep.sample_then_set(0, 0) == StackEnd::recovered);
  REQUIRE(deep.recovery.outer().size() == 3);
  CHECK(deep.recovery.outer()[1].place.address == 0x30f);
  CHECK(deep.sample_then_set(9, 0x410) == StackEnd::stack_moved);  // The snapshots before and after tie.
  CHECK(deep.recovery.outer().empty());
  CHECK(DeepStack().sample_then_set(5, 0x220) == StackEnd::stack_moved);  // The only snapshot disagrees.
}

TEST_CASE("snapshots that have moved on count for calls that were seen under the same callers") {
  const auto sample_between_others = [](DeepStack& deep) {
    deep.stack[3] = 0x220;
    deep.recovery.take_snapshot(live_host(), getpid());
    deep.stack[3] = 0x210;
    return deep.sample_then_set(3, 0x220);
  };
  DeepStack fresh;
  CHECK(sample_between_others(fresh) == StackEnd::stack_moved);
  DeepStack known;
  for (int sample = 0; sample < 2; ++sample) known.sample_then_set(0, 0);
  CHECK(sample_between_others(known) == StackEnd::recovered);
  known.stack[9] = 0x410;
  CHECK(sample_between_others(known) == StackEnd::stack_moved);
}

TEST_CASE("while callers change faster than the snapshots, not even the commoner one is recovered") {
  DeepStack deep;
  for (int snapshot = 0; snapshot < 200; ++snapshot) {
    const StackEnd end = deep.sample_then_set(9, snapshot % 5 == 0 ? 0x410 : 0x310);
    if (snapshot > 10) CHECK(end == StackEnd::callers_unstable);
  }
}

}  // namespace
}  // namespace candor::testing
