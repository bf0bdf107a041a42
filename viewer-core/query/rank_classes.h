// Groups the ranks of a job by how much work each does in which function.
//
// A rank joins the largest class whose mean it is near. "Near" allows for the noise of sampling in each
// function, and beyond that for a small share of a rank's time in all. If that gives too many classes, the
// share is raised.
#pragma once

#include "viewer-core/query/parties.h"

namespace candor {

struct RankClass {
  std::vector<uint32_t> ranks;  // Rising
  // The means of its ranks, in CPU seconds
  double work = 0;
  double waiting = 0;
  // Where it differs most from the first class. Zero for that class, and for "in many small functions".
  uint32_t function = 0;
  double difference = 0;
  bool is_outlier = false;  // It has few ranks.
};

struct RankClasses {
  std::vector<RankClass> classes;  // The largest first
  double tolerance = 0;            // The share that it took
};

RankClasses classify_ranks(const Selection& selection, const Parties& ranks);

}  // namespace candor
