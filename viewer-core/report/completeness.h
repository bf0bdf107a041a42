// How far a result can be trusted. It can only be made from an index, and no report can be made without it.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "viewer-core/ingest/warnings.h"
#include "viewer-core/query/selection.h"

namespace candor {

/// What the rows of a report are made of.
struct Subject {
  std::set<uint32_t> functions;
  bool has_callers = false;  // Its numbers depend on more than the innermost frame.
};

class Completeness {
 public:
  struct Entry : Warning {
    std::optional<bool> in_range;  // Whether it touches the chosen time range, if one was chosen
    std::optional<bool> in_rows;   // Whether it touches the rows of the report, if that is known

    /// One line of at most about `room` bytes, with its amount and with `in_rows`.
    std::string in_brief(size_t room) const;
  };

  /// Always of the whole result, whatever the selection's filters are.
  explicit Completeness(const Selection& selection);

  Severity severity() const { return severity_; }
  std::string_view verdict() const { return verdict_name(severity_); }
  bool truncated() const { return severity_ == Severity::truncated; }
  int64_t samples() const { return stacks_[0] + stacks_[1] + stacks_[2]; }
  int64_t stacks(StackKind kind) const { return stacks_[static_cast<size_t>(kind)]; }
  /// The samples of workers whose callers were inferred. They also count under their own kind of stack.
  int64_t joined() const { return joined_; }
  /// Says how many those are, after `lead`. Empty if there are none.
  std::string joined_clause(std::string_view lead) const;
  /// The worst first.
  const std::vector<Entry>& warnings() const { return warnings_; }

  /// Finds out which warnings touch the rows.
  void relate_to(const Selection& selection, const Subject& subject);
  void rewrite_messages(const std::function<std::string(const std::string&)>& rewrite);

  /// The causes of `severity` or worse, with commas between.
  std::string causes(Severity severity) const;

 private:
  Severity severity_ = Severity::note;
  int64_t stacks_[std::size(kStackKindNames)] = {};
  int64_t joined_ = 0;
  std::vector<Entry> warnings_;
};

}  // namespace candor
