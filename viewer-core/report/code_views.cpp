#include "viewer-core/report/code_views.h"

#include <fmt/format.h>

#include <set>

#include "viewer-core/report/views.h"

namespace candor {
namespace {

constexpr double kLeastNotedShare = 0.01;

void note_gaps(const HotCode& code, Report& report) {
  for (const auto& [reason, gap] : code.gaps())
    if (const double share = share_of(gap.self, code.whole()); share >= kLeastNotedShare)
      report.notes.push_back(fmt::format("{} of the time is left out: {}.", format_share(share), reason));
}

}  // namespace

void note_missing_code(const Selection& selection, const HotCode& code, Report& report) {
  for (const auto& [reason, gap] : code.gaps()) {
    const bool is_most = gap.is_in_file && gap.self > code.whole() / 2;
    if (code.pieces().empty() || is_most || (gap.missing.has_changed && !gap.is_in_system))
      throw Error(reason);
  }
  if (code.pieces().empty()) throw Error("no sample that passes the filters is in such code");
  note_gaps(code, report);
  Subject subject{.has_callers = true};
  for (const Piece& piece : code.pieces()) subject.functions.insert(piece.function);
  report.completeness.relate_to(selection, subject);
}

PackedCode hot_code_to_pack(const Selection& selection, CodeReader& reader, bool with_source,
                            Report& report) {
  HotCode code(selection, reader);
  code.read_hot();
  for (const auto& [reason, gap] : code.gaps())
    if (gap.is_in_file) report.notes.push_back(fmt::format("Some code is left out: {}.", reason));

  PackedCode packed;
  std::set<std::string> files = code.hot_python_files();
  for (const Piece& piece : code.pieces()) {
    packed.functions.push_back(piece.code);
    for (const auto& [address, frames] : piece.code.frames)
      for (const SourceFrame& frame : frames) files.insert(frame.file);
  }
  for (const std::string& path : files) {
    if (!with_source && !reader.has_packed_source(path)) continue;
    std::optional<SourceText> source = reader.source(path, selection.profile().recordings[1].started_unix);
    if (source && source->text.size() > kMaxPackedSourceBytes)
      report.notes.push_back(
          fmt::format("{} is left out: it has over {}.", path, format_size(kMaxPackedSourceBytes)));
    else if (source)
      packed.sources[path] = std::move(*source);
  }
  return packed;
}

}  // namespace candor
