#include "viewer-core/ingest/fork_sites.h"

namespace candor {

/// Innermost first.
std::vector<ForkSites::Fork> ForkSites::forks_of(uint32_t stack) const {
  std::vector<Fork> forks;
  uint32_t body = 0;
  for (uint32_t node = stack; catalog_.stack(node).calls_pool; node = catalog_.node(node).parent) {
    const uint32_t caller = catalog_.node(node).parent;
    const StackTraits& traits = catalog_.stack(node).traits;
    const bool caller_is_useful = catalog_.stack(caller).traits.is_useful();
    if (traits.is_useful() && !caller_is_useful) body = node;
    if (traits.is_useful() || !caller_is_useful) continue;
    if (has_workers(traits.runtime)) forks.push_back({.site = caller, .entry = node, .body = body});
    body = 0;
  }
  return forks;
}

void ForkSites::learn(uint32_t stack) {
  if (stack >= learnt_.size()) learnt_.resize(stack + 1);
  if (learnt_[stack]) return;
  learnt_[stack] = true;
  learn_blas_call(stack);
  const std::vector<Fork> forks = forks_of(stack);
  for (size_t inner = 0; inner < forks.size(); ++inner) {
    if (forks[inner].body == 0) continue;
    const uint32_t body = catalog_.stack(forks[inner].body).function;
    bodies_.insert(body);
    const std::string& call = catalog_.function_of(forks[inner].entry).name;
    const bool starts_team = call.starts_with("__kmpc_fork") || call.starts_with("GOMP_parallel");
    if (starts_team && catalog_.stack(stack).is_worker) nested_bodies_.insert(body);
    // A task or a nested region also belongs to the sites around it, but what lies between can differ.
    for (size_t outer = inner; outer < forks.size(); ++outer) {
      const Fork& fork = forks[outer];
      const uint32_t end = outer == inner ? catalog_.node(fork.body).parent : fork.entry;
      bridges_.try_emplace(pair_key(catalog_.node(fork.site).location, body), Bridge{fork.site, end});
    }
  }
}

void ForkSites::learn_blas_call(uint32_t stack) {
  for (uint32_t node = stack; catalog_.stack(node).blas_entry != 0; node = catalog_.node(node).parent) {
    const uint32_t function = catalog_.stack(node).function;
    const uint32_t routine = catalog_.stack(catalog_.stack(node).blas_entry).function;
    blas_routines_[function].insert(routine);
  }
}

uint32_t ForkSites::caller_for(uint32_t stack, uint32_t worker_body) {
  if (!catalog_.stack(stack).may_start_work()) return 0;
  const uint32_t body = catalog_.stack(worker_body).function;
  const bool is_blas = catalog_.stack(worker_body).is_blas_worker;
  const auto [entry, is_new] = callers_.try_emplace(pair_key(stack, body));
  if (is_new) entry->second = is_blas ? find_blas_caller(stack, body) : find_caller(stack, body);
  return entry->second;
}

uint32_t ForkSites::find_blas_caller(uint32_t stack, uint32_t body) const {
  const uint32_t entry = catalog_.stack(stack).blas_entry;
  if (entry == 0) return 0;
  for (uint32_t node = stack; node != entry; node = catalog_.node(node).parent)
    if (catalog_.stack(node).function == body) return catalog_.node(node).parent;
  // The thread prepares the work or waits for it, unless this body is known to belong to other routines.
  const auto routines = blas_routines_.find(body);
  const bool fits =
      routines == blas_routines_.end() || routines->second.contains(catalog_.stack(entry).function);
  return fits ? entry : 0;
}

uint32_t ForkSites::find_caller(uint32_t stack, uint32_t body) {
  const std::vector<Fork> forks = forks_of(stack);
  if (forks.empty()) return 0;
  // Only workers have run it, as happens with tasks. Any site may be meant, and the outermost is certain.
  if (!bodies_.contains(body)) return forks.back().entry;
  // Best is where the thread runs the body itself, and of those the outermost, since a worker need not share
  // its recursion. Otherwise it is the innermost site of that body.
  uint32_t caller = 0;
  for (const Fork& fork : forks) {
    const auto bridge = bridges_.find(pair_key(catalog_.node(fork.site).location, body));
    if (bridge == bridges_.end()) continue;
    const bool runs_body = fork.body != 0 && catalog_.stack(fork.body).function == body;
    if (runs_body)
      caller = catalog_.node(fork.body).parent;
    else if (caller == 0)
      caller = graft(fork.site, bridge->second.site, bridge->second.end);
  }
  return caller;
}

uint32_t ForkSites::graft(uint32_t caller, uint32_t cut, uint32_t stack) {
  const auto [entry, is_new] = grafts_.try_emplace(pair_key(caller, stack));
  if (!is_new) return entry->second;
  std::vector<uint32_t> locations;
  for (uint32_t node = stack; node != cut && node != 0; node = catalog_.node(node).parent)
    locations.push_back(catalog_.node(node).location);
  uint32_t grafted = caller;
  for (; !locations.empty(); locations.pop_back()) grafted = catalog_.extend(grafted, locations.back());
  entry->second = grafted;
  return grafted;
}

uint32_t ForkSites::common_caller(uint32_t first, uint32_t second) const {
  // A parent's id is below its children's.
  while (first != second) {
    uint32_t& later = first > second ? first : second;
    later = catalog_.node(later).parent;
  }
  return catalog_.stack(first).may_start_work() ? first : 0;
}

void ForkSites::forget_answers() {
  callers_.clear();
  grafts_.clear();
}

}  // namespace candor
