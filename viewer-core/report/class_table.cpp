#include "viewer-core/report/class_table.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <set>

#include "schemas/base/units.h"
#include "viewer-core/ingest/jobs.h"
#include "viewer-core/query/rank_classes.h"

namespace candor {
namespace {

constexpr size_t kFewestRanksInClasses = 8;
constexpr size_t kRankListInText = 12;
constexpr size_t kHostsInText = 2;

std::map<int64_t, std::string_view> hosts_by_rank(const Profile& profile, const Parties& ranks) {
  std::map<int64_t, std::string_view> hosts;
  for (const RecordingInfo& recording : profile.recordings)
    if (recording.rank) hosts[*recording.rank] = recording.host;
  for (uint32_t thread = 1; thread < profile.threads.size(); ++thread)
    if (const auto rank = ranks.of(thread))
      hosts[*rank] = profile.recordings[profile.process_of(thread).recording].host;
  return hosts;
}

}  // namespace

std::optional<Table> class_table(const Selection& selection, const Parties& ranks) {
  const Profile& profile = selection.profile();
  if (ranks.count() < kFewestRanksInClasses || !profile.has_clock()) return std::nullopt;
  const RankClasses found = classify_ranks(selection, ranks);
  const std::map<int64_t, std::string_view> host_of = hosts_by_rank(profile, ranks);
  Table table{.key = "classes",
              .title = fmt::format("Ranks that behave alike, to within {} of their time and sampling noise",
                                   format_share(found.tolerance)),
              .columns = {{"count", "Ranks"},
                          {"work", "Work", Unit::seconds},
                          {"waiting", "Waiting", Unit::seconds, true},
                          {"difference", "Differs by", Unit::change},
                          {"differs_in", "In", Unit::function},
                          {"ranks", ""},
                          {"", "Which", Unit::code},
                          {"hosts", ""},
                          {"", "Hosts", Unit::code},
                          {"outlier", ""}}};
  for (const RankClass& one : found.classes) {
    std::set<std::string_view> hosts;
    for (const uint32_t rank : one.ranks) hosts.insert(host_of.at(rank));
    const std::string all_hosts = fmt::format("{}", fmt::join(hosts, ","));
    const bool is_largest = &one == &found.classes.front();
    const std::string function =
        one.function != 0 ? profile.functions[one.function].name : "[other functions]";
    table.rows.push_back({static_cast<int64_t>(one.ranks.size()), one.work, one.waiting,
                          is_largest ? Cell() : one.difference, is_largest ? Cell() : function,
                          rank_list(one.ranks, SIZE_MAX), rank_list(one.ranks, kRankListInText), all_hosts,
                          hosts.size() <= kHostsInText ? all_hosts : fmt::format("{} hosts", hosts.size()),
                          int64_t{one.is_outlier}});
  }
  return table;
}

}  // namespace candor
