#include "viewer-core/query/parties.h"

#include <algorithm>

namespace candor {

constexpr double kRounding = 1e-12;

void Parties::add(uint32_t thread, int64_t party) {
  by_thread_[thread] = party;
  zeros_[party] = 0;
}

Parties Parties::ranks(const Selection& selection) {
  const Profile& profile = selection.profile();
  Parties parties(profile);
  for (uint32_t id = 1; id < profile.recordings.size(); ++id)
    if (const auto rank = profile.recordings[id].rank; rank && selection.has_recording(id))
      parties.zeros_[*rank] = 0;
  for (uint32_t thread = 1; thread < profile.threads.size(); ++thread)
    if (const auto rank = profile.process_of(thread).rank; rank && selection.has_thread(thread))
      parties.add(thread, *rank);
  if (parties.count() > 0) return parties;

  std::map<int64_t, uint32_t> callers_by_tid;
  selection.for_each_mpi_stretch(
      [&](const Entry& entry) { callers_by_tid[profile.threads[entry.thread].tid] = entry.thread; });
  for (const auto& [tid, thread] : callers_by_tid) parties.add(thread, static_cast<int64_t>(parties.count()));
  for (uint32_t thread = 1; thread < profile.threads.size(); ++thread)
    if (!parties.of(thread)) parties.by_thread_[thread] = parties.of(profile.threads[thread].team);
  return parties;
}

Parties Parties::team_threads(const Selection& selection) {
  const Profile& profile = selection.profile();
  Parties parties(profile);
  for (uint32_t thread = 1; thread < profile.threads.size(); ++thread) {
    const uint32_t team = profile.threads[thread].team;
    if (team == 0 || !selection.has_thread(thread)) continue;
    parties.add(thread, thread);
    parties.team_of_party_[thread] = team;
    ++parties.team_sizes_[team];
  }
  return parties;
}

Spread Parties::spread(const Values& values) const {
  if (values.empty()) return {};
  const auto value_of = [](const auto& entry) { return entry.second; };
  const auto [least, most] = std::ranges::minmax_element(values, {}, value_of);
  struct TeamSum {
    double sum = 0;
    double most = 0;
    size_t present = 0;
  };
  std::map<uint32_t, TeamSum> groups;  // By team, or zero
  for (const auto& [party, value] : values) {
    const auto team = team_of_party_.find(party);
    TeamSum& group = groups[team == team_of_party_.end() ? 0 : team->second];
    group = {group.sum + value, std::max(group.most, value), group.present + 1};
  }
  Spread spread{.most = most->second};
  // Of equals the last counts, in whatever order their sums were rounded.
  for (const auto& [party, value] : values)
    if (value >= spread.most * (1 - kRounding)) spread.party_with_most = party;
  size_t members = 0;
  for (const auto& [team, group] : groups) {
    const size_t size = std::max(team == 0 ? count() : team_sizes_.at(team), group.present);
    members += size;
    spread.sum += group.sum;
    spread.excess += group.most - group.sum / static_cast<double>(size);
  }
  spread.least = values.size() < members ? 0 : least->second;
  spread.mean = spread.sum / static_cast<double>(members);
  return spread;
}

int64_t concurrent_copies(const Selection& selection) {
  return std::max<int64_t>(static_cast<int64_t>(Parties::ranks(selection).count()), 1);
}

}  // namespace candor
