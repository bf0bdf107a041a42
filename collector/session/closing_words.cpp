#include "collector/session/closing_words.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

namespace candor {

std::string closing_words(const Manifest& manifest, const BatchBuilder& batches, const ChunkRing& ring) {
  const Nanos all_cpu = manifest.cpu.total();
  const Nanos unsampled = all_cpu - batches.cpu_time() - lost_cpu(manifest.losses);
  std::set<Cause> causes = judge({batches.samples(), batches.partial_stacks(), all_cpu, unsampled});
  for (const Loss& loss : manifest.losses) causes.insert(loss.cause);
  if (ring.thinned()) causes.insert(Cause::limit_reached);
  const double python_gaps =
      to_seconds(batches.cpu_time_with_python_gaps()) / to_seconds(std::max<Nanos>(all_cpu, 1));
  causes.insert(Cause::python_frames_partial);

  Severity worst = Severity::note;
  std::vector<std::string_view> names;
  for (const Cause cause : causes) {
    const Severity severity = severity_of(cause, cause == Cause::python_frames_partial ? python_gaps : 0);
    worst = std::max(worst, severity);
    if (severity != Severity::note) names.push_back(describe(cause).name);
  }
  const std::string reasons = names.empty() ? "" : fmt::format(" ({})", fmt::join(names, ", "));
  return fmt::format("{} samples in {}, {}, {}{}", batches.samples(), format_duration(manifest.end),
                     format_size(ring.bytes()), verdict_name(worst), reasons);
}

}  // namespace candor
