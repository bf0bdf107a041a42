// Puts the stacks of OpenMP, TBB and OpenBLAS workers under the code that started their work.
//
// While a worker runs a body, the thread that started it, its *primary*, is at that body's site: it runs the
// body too, or waits in the runtime. So the primary's samples just before and after the worker's have the
// callers. ForkSites says which samples fit.
//
//   primary   ocean>smooth   ocean>smooth          ice>smooth
//   worker            smooth        smooth    smooth
//   joined to         ocean         ocean     ice (the nearer)
//
// Where neither neighbour fits, the region was shorter than the primary's sampling period. The sample then
// takes the callers of the nearest other region that was as short. That is a random draw from such regions,
// so their proportions come out right.
//
// The primary is the thread that created the worker, where that is known and the runtime keeps its workers
// with their creator. Otherwise it may be any thread of the process. If two that fit have different callers,
// the stack stays as it is.
#pragma once

#include <set>
#include <span>

#include "viewer-core/ingest/fork_sites.h"
#include "viewer-core/ingest/warnings.h"

namespace candor {

class Joiner {
 public:
  Joiner(Catalog& catalog, IngestFacts& facts) : catalog_(catalog), facts_(facts), sites_(catalog) {}

  /// The samples are in order of time, later than those of the previous call, and have the catalog's ids.
  /// Returns the primary of each one that it joined, and otherwise zero. With `rewrite`, their stacks and
  /// regions change.
  std::vector<uint32_t> join(std::span<Sample> samples, bool rewrite);
  void end_recording() { histories_.clear(); }

 private:
  /// Where a thread that may be a primary was at one time.
  struct Sighting {
    Sample sample;
    size_t position;  // In the current samples, or kEarlier
  };
  using History = std::vector<Sighting>;
  static constexpr size_t kEarlier = SIZE_MAX;

  struct Match {
    const Sighting* sighting = nullptr;
    uint32_t caller = 0;  // An ancestor of the sighting's stack as it was recorded, or one made from it

    explicit operator bool() const { return caller != 0; }
  };
  struct Link {
    enum class State : uint8_t { open, in_progress, joined, no_caller, ambiguous };
    State state = State::open;
    uint32_t caller = 0;
    uint32_t region = 0;
    uint32_t primary = 0;  // The outermost one
  };

  const StackInfo& info_of(const Sample& sample) const { return catalog_.stack(sample.stack); }
  bool has_body(const Sample& sample) const;
  void collect_sightings();
  void keep_last_sightings();

  const Link& link_of(size_t position);
  Link find_link(const Sample& sample);
  std::vector<const History*> candidates(const Sample& sample) const;
  Link link_to(const Match& match);
  Match match(const Sighting& sighting, uint32_t body);
  Match match_neighbours(const History& history, Nanos time, uint32_t body);
  Match match_nearby(const History& history, Nanos time, uint32_t body, size_t reach);
  uint32_t joined_stack(const Sample& sample, uint32_t caller, uint32_t stack);
  uint32_t common_region(uint32_t first, uint32_t second) const;
  uint32_t joined_region(uint32_t primary_region, uint32_t own_region);

  Catalog& catalog_;
  IngestFacts& facts_;
  ForkSites sites_;
  std::span<Sample> samples_;
  std::vector<Link> links_;  // By position
  int nesting_ = 0;
  std::map<std::pair<uint32_t, uint32_t>, History> histories_;  // By process and thread
  std::set<std::string> workers_regions_;  // The names of the outermost regions that workers open
};

}  // namespace candor
