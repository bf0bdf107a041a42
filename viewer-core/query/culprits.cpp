#include "viewer-core/query/culprits.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "viewer-core/ingest/blame_table.h"
#include "viewer-core/query/thread_totals.h"

namespace candor {
namespace {

Nanos to_whole_nanos(double seconds) { return std::llround(seconds * kSecond); }

bool could_be_culprit(const Profile& profile, const FrameInfo& frame) {
  const FunctionInfo& function = profile.functions[frame.function];
  return function.traits.role == Role::work &&
         !is_language_library(profile.module_of(frame).name, function.name);
}

class CulpritSearch {
 public:
  CulpritSearch(const Selection& selection, BlameKind kind, Nanos least)
      : selection_(selection),
        profile_(selection.profile()),
        kind_(kind),
        least_(least),
        blame_(selection, kind) {}

  std::vector<Culprit> run() {
    const std::map<uint32_t, Nanos> savings = savings_by_stack();
    Nanos whole = unexplained_.saving;
    for (const auto& [stack, saving] : savings) whole += saving;
    if (whole < least_) return {};
    find_candidates(savings);

    const Parties parties =
        kind_ == BlameKind::mpi ? Parties::ranks(selection_) : Parties::team_threads(selection_);
    std::map<uint32_t, Evidence> by_function;
    const auto add_entry = [&](const Entry& entry) { add(entry, parties, by_function); };
    blame_.for_each(add_entry);
    if (kind_ != BlameKind::lock) ThreadTotals(selection_.in_metric("cpu")).for_each(add_entry);

    std::vector<Culprit> culprits;
    for (const auto& [function, evidence] : by_function)
      if (const Culprit culprit = judge(function, evidence, parties); culprit.saving >= least_)
        culprits.push_back(culprit);
    // What a runtime takes to start and join its threads is not imbalance.
    if (kind_ != BlameKind::threads && unexplained_.saving >= least_) culprits.push_back(unexplained_);
    return culprits;
  }

 private:
  struct ThreadEvidence {
    Nanos blame = 0;
    Nanos saving = 0;
    Nanos preempted = 0;
  };
  struct Evidence {
    std::map<uint32_t, ThreadEvidence> by_thread;
    Parties::Values cpu_by_party;
    Parties::Values blame_by_party;
  };

  /// It also adds up what is unexplained.
  std::map<uint32_t, Nanos> savings_by_stack() {
    std::map<uint32_t, Nanos> savings;
    blame_.for_each([&](const Entry& entry) {
      // Each rank's threads lose their time in the same seconds as the other ranks'.
      if (copies_ == 0) copies_ = kind_ == BlameKind::mpi ? 1 : concurrent_copies(selection_);
      if (is_unexplained(entry)) {
        unexplained_.waiting += entry.amounts.blame;
        unexplained_.saving += entry.amounts.saving / copies_;
      } else if (is_in_scope(entry)) {
        savings[entry.stack] += entry.amounts.saving / copies_;
      }
    });
    copies_ = std::max<int64_t>(copies_, 1);
    return savings;
  }

  bool is_unexplained(const Entry& entry) const { return profile_.name_of(entry.stack) == kUnexplainedLabel; }
  bool is_in_scope(const Entry& entry) const {
    return kind_ != BlameKind::threads || profile_.is_teamwork(entry.stack);
  }

  /// Innermost first, without inlined ones.
  std::vector<const FrameInfo*> frames_of(uint32_t stack) const {
    std::vector<const FrameInfo*> frames;
    for (; stack != 0; stack = profile_.stacks[stack].parent)
      frames.push_back(&profile_.frames_at(profile_.stacks[stack].location).back());
    return frames;
  }

  void find_candidates(const std::map<uint32_t, Nanos>& by_stack) {
    std::map<uint32_t, Nanos> totals;
    std::map<uint32_t, const FrameInfo*> examples;
    for (const auto& [stack, saving] : by_stack) {
      std::set<uint32_t> counted;
      for (const FrameInfo* frame : frames_of(stack)) {
        if (counted.insert(frame->function).second) totals[frame->function] += saving;
        examples.emplace(frame->function, frame);
      }
    }
    for (const auto& [function, total] : totals)
      if (total >= least_ && could_be_culprit(profile_, *examples[function])) candidates_.insert(function);
  }

  /// An entry has either blame or CPU time.
  void add(const Entry& entry, const Parties& parties, std::map<uint32_t, Evidence>& by_function) {
    const bool is_spinning = entry.amounts.cpu > 0 && !profile_.traits_of(entry.stack).is_useful();
    if (!is_in_scope(entry) || is_spinning) return;
    const auto [known, is_new] = candidate_by_stack_.try_emplace(entry.stack);
    if (is_new) known->second = candidate_in(entry.stack);
    const uint32_t function = known->second;
    if (function == 0) return;
    Evidence& evidence = by_function[function];
    ThreadEvidence& thread = evidence.by_thread[entry.thread];
    thread.blame += entry.amounts.blame;
    thread.saving += entry.amounts.saving / copies_;
    thread.preempted += entry.amounts.preempted;
    const int64_t party = parties.of(entry.thread).value_or(-int64_t{entry.thread});
    evidence.cpu_by_party[party] += to_seconds(entry.amounts.cpu);
    evidence.blame_by_party[party] += to_seconds(entry.amounts.blame);
  }

  /// The innermost, or zero. Inside a stripped library, a function with a name comes before those that it
  /// calls.
  uint32_t candidate_in(uint32_t stack) const {
    uint32_t innermost = 0;
    for (const FrameInfo* frame : frames_of(stack)) {
      if (!candidates_.contains(frame->function)) continue;
      if (innermost == 0) innermost = frame->function;
      const FunctionInfo& function = profile_.functions[frame->function];
      if (function.module != profile_.functions[innermost].module) break;
      if (function.named) return frame->function;
    }
    return innermost;
  }

  Culprit judge(uint32_t function, const Evidence& evidence, const Parties& parties) {
    Culprit culprit{function};
    Nanos most_blame = 0;
    double weighted_preemption = 0;
    for (const auto& [thread, amounts] : evidence.by_thread) {
      culprit.waiting += amounts.blame;
      culprit.saving += amounts.saving;
      weighted_preemption += to_seconds(amounts.preempted) * to_seconds(amounts.blame);
      if (amounts.blame > most_blame) culprit.thread = thread;
      most_blame = std::max(most_blame, amounts.blame);
    }
    if (culprit.waiting == 0) return {};
    culprit.party_share = parties.spread(evidence.blame_by_party).most / to_seconds(culprit.waiting);
    culprit.saving -= to_whole_nanos(weighted_preemption / to_seconds(culprit.waiting));

    const Spread work = parties.spread(evidence.cpu_by_party);
    culprit.blurred =
        kind_ != BlameKind::lock &&
        profile_.meta(kind_ == BlameKind::mpi ? "mpi_blame_blurred" : "thread_blame_blurred") != 0;
    if (culprit.blurred && work.sum > 0) {
      const Nanos doubtful = std::max<Nanos>(culprit.saving - to_whole_nanos(work.excess) / copies_, 0);
      const Nanos doubtful_waiting = doubtful == 0
                                         ? 0
                                         : to_whole_nanos(to_seconds(culprit.waiting) * to_seconds(doubtful) /
                                                          to_seconds(culprit.saving));
      culprit.saving -= doubtful;
      culprit.waiting -= doubtful_waiting;
      unexplained_.saving += doubtful;
      unexplained_.waiting += doubtful_waiting;
      unexplained_.blurred = true;
    }
    return culprit;
  }

  const Selection& selection_;
  const Profile& profile_;
  const BlameKind kind_;
  const Nanos least_;
  int64_t copies_ = 0;  // Counted only where there is blame
  ThreadTotals blame_;
  std::set<uint32_t> candidates_;
  std::unordered_map<uint32_t, uint32_t> candidate_by_stack_;
  Culprit unexplained_;
};

}  // namespace

std::vector<Culprit> find_culprits(const Selection& selection, BlameKind kind, Nanos least) {
  return CulpritSearch(selection, kind, least).run();
}

Nanos time_without_teamwork(const Selection& selection) {
  const Profile& profile = selection.profile();
  Nanos time = 0;
  ThreadTotals(selection, BlameKind::threads).for_each([&](const Entry& entry) {
    const std::string& name = profile.name_of(entry.stack);
    if (name == kBlockedLabel || name == kUnexplainedLabel) time += entry.amounts.saving;
  });
  return time == 0 ? 0 : time / concurrent_copies(selection);
}

uint32_t OwnFunctions::of(uint32_t stack) {
  if (by_stack_[stack] != 0) return by_stack_[stack];
  const Profile& profile = selection_.profile();
  uint32_t node = stack;
  while (node != 0 && profile.functions[profile.deciding_frame(node).function].traits.role != Role::work)
    node = profile.stacks[node].parent;
  by_stack_[stack] = selection_.leaf_of(node != 0 ? node : stack).function;
  return by_stack_[stack];
}

}  // namespace candor
