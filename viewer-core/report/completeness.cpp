#include "viewer-core/report/completeness.h"

#include <fmt/format.h>

namespace candor {
namespace {

/// Nothing for a cause that has no place in time.
std::optional<bool> touches_range(const Selection& selection, Cause cause) {
  if (describe(cause).severity != Severity::truncated && cause != Cause::paused &&
      cause != Cause::switches_lost && cause != Cause::code_moved)
    return std::nullopt;
  // After these, nothing more of the process or the run was recorded.
  const bool open_ended =
      cause == Cause::sampling_ended || cause == Cause::collector_died || cause == Cause::still_recording;
  std::optional<bool> touches;
  for (const LossInfo& entry : selection.profile().losses) {
    const Loss& loss = entry.loss;
    if (loss.cause != cause) continue;
    const bool inside = loss.start <= selection.to() && (open_ended || loss.end >= selection.from());
    const bool time_unknown = loss.end == 0;
    touches = touches.value_or(false) || time_unknown || inside;
  }
  return touches;
}

}  // namespace

Completeness::Completeness(const Selection& selection) {
  const Profile& profile = selection.profile();
  for (size_t kind = 0; kind < std::size(stacks_); ++kind)
    stacks_[kind] = profile.meta(fmt::format("{}_stacks", kStackKindNames[kind]));
  joined_ = profile.meta("joined_stacks");
  Statement row =
      profile.database.prepare("SELECT cause, message, remedy, share FROM warnings ORDER BY rowid");
  while (row.step()) {
    Entry entry{{find_cause(row.text(0)).value_or(Cause::unknown), row.text(1), row.text(2)}};
    if (!row.is_null(3)) entry.share = row.real(3);
    if (selection.has_time_range()) entry.in_range = touches_range(selection, entry.cause);
    if (entry.in_range.has_value())
      entry.message +=
          *entry.in_range ? " The chosen range is affected." : " The chosen range is not affected.";
    severity_ = std::max(severity_, entry.severity());
    warnings_.push_back(std::move(entry));
  }
}

std::string Completeness::joined_clause(std::string_view lead) const {
  return joined_ == 0 ? "" : fmt::format("{}{} joined to inferred callers", lead, joined_);
}

std::string Completeness::causes(Severity severity) const {
  std::vector<std::string_view> names;
  for (const Entry& warning : warnings_)
    if (warning.severity() >= severity) names.push_back(describe(warning.cause).name);
  return fmt::format("{}", fmt::join(names, ", "));
}

}  // namespace candor
