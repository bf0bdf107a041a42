// Groups a selection by function, module, thread and so on.
#pragma once

#include <string>
#include <vector>

#include "viewer-core/query/selection.h"

namespace candor {

enum class Dimension : uint8_t { function, module, line, thread, process, cpu, rank, region, program };

inline constexpr std::string_view kDimensionNames[] = {"function", "module", "line",   "thread", "process",
                                                       "cpu",      "rank",   "region", "program"};

/// The few sums that are also wanted with callees.
struct Inclusive {
  int64_t amount = 0;  // Of the selection's metric
  Nanos wall = 0;
  Nanos busy = 0;
  Nanos underused = 0;

  Inclusive& operator+=(const Inclusive& other) {
    return *this = {amount + other.amount, wall + other.wall, busy + other.busy, underused + other.underused};
  }
};

struct Group {
  Entry example;           // One of its entries, which names it
  const FrameInfo* frame;  // The same for its frames
  Amounts self;            // Where it is innermost
  Inclusive total;         // Wherever it is in the stack, once for each sample
};

struct Groups {
  std::vector<Group> rows;  // By falling self value
  Amounts sampled;
  Amounts all;
};

/// Whether groups of these dimensions have a count of regions.
bool counts_regions(const std::vector<Dimension>& dimensions);

Groups group_by(const Selection& selection, const std::vector<Dimension>& dimensions);
/// The same for entries that the caller has split as `dimensions` need.
Groups group_by(const Selection& selection, const std::vector<Dimension>& dimensions,
                std::span<const Entry> entries);

std::string label_of(const Profile& profile, const Group& group, Dimension dimension);
/// `file.c:12`, or nothing if the line is unknown.
std::string line_label(const Profile& profile, const FrameInfo& frame);

struct Interval {
  double low = 0;
  double high = 0;
};
/// Wilson's 95% interval for a `share` of `samples` independent samples.
Interval sampling_interval(double share, double samples);
/// How many samples of equal weight would say as much about `part` as those of `whole` do.
double effective_samples(const Amounts& part, const Amounts& whole);

}  // namespace candor
