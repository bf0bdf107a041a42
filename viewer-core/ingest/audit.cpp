#include "viewer-core/ingest/audit.h"

#include <algorithm>

namespace candor {
namespace {

constexpr size_t kMaxPeriods = 4096;

// The most nanoseconds that the kernel can take with its clock event stopped: several times what a virtual
// machine needs.
constexpr double kMostPerSwitch = 40'000;
constexpr double kMostPerThreadExit = 100'000;
constexpr double kMostPerExit = 1'000'000;
constexpr double kMostPerFreedByte = 0.5;

Nanos scaled(Nanos value, Nanos numerator, Nanos denominator) {
  return denominator <= 0 ? 0 : static_cast<Nanos>(static_cast<__int128>(value) * numerator / denominator);
}

bool is_damage(const Loss& loss) {
  return loss.cause == Cause::chunk_damaged || loss.cause == Cause::chunk_missing;
}

/// Whether samples are gone and nothing says how much CPU time they held.
bool has_unknown_size(const Loss& loss) {
  return loss.cause == Cause::throttled || loss.cause == Cause::sampling_ended ||
         loss.cause == Cause::collector_died || (loss.cause == Cause::kernel_lost && loss.amount == 0);
}

/// Whether the ticks of the lost samples are gone too. They survive if the samples never reached the
/// collector.
bool took_its_ticks(const Loss& loss) {
  return loss.cause != Cause::kernel_lost && loss.cause != Cause::collector_stalled &&
         loss.cause != Cause::cpu_without_ring;
}

/// The time that resource usage has and the clock lacks, by what the counts of exits and switches prove.
struct OffClock {
  Nanos exits = 0;
  Nanos switches = 0;
  Nanos either = 0;
  Nanos unknown = 0;
};

/// A cause gets only what the other cannot explain, and no more than it can explain itself.
OffClock explain_off_clock(Nanos time, const CpuAccount& account) {
  if (account.switches == 0) return {.either = time};
  const auto at_most_all = [&](double most) {
    return static_cast<Nanos>(std::min(most, static_cast<double>(time)));
  };
  const double most_per_exit = kMostPerExit + kMostPerFreedByte * static_cast<double>(account.peak_memory);
  const Nanos most_for_exits = at_most_all(most_per_exit * static_cast<double>(account.ended_processes));
  const Nanos most_for_switches = at_most_all(kMostPerSwitch * static_cast<double>(account.switches));
  const Nanos most_for_threads = at_most_all(kMostPerThreadExit * static_cast<double>(account.ended_threads));

  const Nanos explained = std::min(time, most_for_exits + most_for_switches + most_for_threads);
  const auto left_by_others = [&](Nanos other) {
    return std::max<Nanos>(explained - other - most_for_threads, 0);
  };
  OffClock parts{.exits = left_by_others(most_for_switches), .switches = left_by_others(most_for_exits)};
  parts.either = explained - parts.exits - parts.switches;
  parts.unknown = time - explained;
  return parts;
}

}  // namespace

std::optional<Loss> notable_steal_time(const CpuAccount& account) {
  constexpr double kLeastRatio = 0.05;
  constexpr Nanos kLeastTime = 50 * kMillisecond;  // The kernel counts it in ticks of 10 ms.
  const Nanos stolen = account.own_stolen();
  if (account.stolen_ratio() < kLeastRatio || stolen < kLeastTime) return std::nullopt;
  return Loss{.cause = Cause::time_stolen, .amount = static_cast<uint64_t>(stolen)};
}

void Audit::add(const Events& events) {
  size_t period = periods_.size();
  for (const Tick& tick : events.ticks) periods_.push_back({tick});
  for (const Sample& sample : events.samples) {
    if (sample.kind != SampleKind::cpu) continue;
    sampled_ += sample.weight;
    while (period + 1 < periods_.size() && sample.time > periods_[period].tick.end) ++period;
    if (period < periods_.size()) periods_[period].sampled += sample.weight;
  }
  while (periods_.size() > kMaxPeriods) halve_periods();
}

/// Joins each pair of neighbours.
void Audit::halve_periods() {
  for (size_t i = 0; i < periods_.size(); ++i) {
    Period& pair = periods_[i / 2];
    if (i % 2 == 0) {
      pair = periods_[i];
    } else {
      pair.tick.absorb(periods_[i].tick);
      pair.sampled += periods_[i].sampled;
    }
  }
  periods_.resize((periods_.size() + 1) / 2);
}

/// Places `cpu` in the periods where the samples fall short of the clock.
void Audit::spread(const Gap& gap, Nanos cpu, Nanos end, std::vector<Unsampled>& rows) const {
  const auto shortfall = [](const Period& period) {
    return std::max<Nanos>(period.tick.cpu - period.sampled, 0);
  };
  Nanos remaining_shortfall = 0;
  for (const Period& period : periods_) remaining_shortfall += shortfall(period);
  if (remaining_shortfall == 0 && cpu > 0) rows.push_back({&gap, 0, end, cpu, 0});
  for (const Period& period : periods_) {
    // Each part is a share of what remains, so that rounding loses nothing.
    const Nanos part = scaled(cpu, shortfall(period), remaining_shortfall);
    remaining_shortfall -= shortfall(period);
    cpu -= part;
    if (part <= 0) continue;
    const Tick& tick = period.tick;
    const Nanos busy = tick.busy > 0 ? tick.busy : tick.end - tick.start;
    const Nanos wall = scaled(part, std::min(busy, tick.cpu), tick.cpu);
    rows.push_back({&gap, tick.start, tick.end, part, wall});
  }
}

std::vector<Unsampled> Audit::settle(const Manifest& manifest) const {
  Tick ticks;
  for (const Period& period : periods_) ticks.absorb(period.tick);
  const CpuAccount& account = manifest.cpu;
  const Nanos clock = std::max(account.clock - account.omitted, ticks.cpu);
  const Nanos total = account.clock > 0 ? account.total() : ticks.cpu;
  Nanos rest = std::max<Nanos>(total - sampled_, 0);
  const auto take = [&](Nanos wanted) {
    const Nanos taken = std::clamp<Nanos>(wanted, 0, rest);
    rest -= taken;
    return taken;
  };

  std::vector<Unsampled> rows;
  const auto add_lost = [&](const Loss& loss, Nanos cpu) {
    if (cpu > 0) rows.push_back({&kLostGap, loss.start, loss.end, cpu, std::min(cpu, loss.end - loss.start)});
  };
  Nanos unticked = clock - ticks.cpu;  // Went with dropped or damaged blocks
  Nanos damaged_time = 0;
  for (const Loss& loss : manifest.losses) {
    add_lost(loss, take(loss.cpu));
    if (took_its_ticks(loss)) unticked -= loss.cpu;
    if (is_damage(loss)) damaged_time += loss.end - loss.start;
  }
  for (const Loss& loss : manifest.losses) {
    if (!is_damage(loss)) continue;
    const Nanos part_of_unticked = scaled(unticked, loss.end - loss.start, damaged_time);
    add_lost(loss, take(part_of_unticked));
  }

  const bool unknown_loss = std::ranges::any_of(manifest.losses, has_unknown_size);
  const Nanos off_clock = unknown_loss ? 0 : take(total - clock);
  const bool sees_every_thread = manifest.run.abilities.every_thread;
  // A source that polls its threads misses whole short ones, and nothing tells those from exits.
  const OffClock parts =
      sees_every_thread ? explain_off_clock(off_clock, account) : OffClock{.unknown = off_clock};
  spread(kExitGap, parts.exits, manifest.end, rows);
  spread(kSwitchGap, parts.switches, manifest.end, rows);
  spread(kExitOrSwitchGap, parts.either, manifest.end, rows);

  // Such a source weighs its samples by the clock, so what they lack came after a thread's last one.
  const Nanos after_last_samples = sees_every_thread || unknown_loss ? ticks.brief : rest;
  spread(kBriefGap, take(after_last_samples), manifest.end, rows);
  const bool kernel_is_sampled = manifest.run.kernel_frames;
  spread(kKernelGap, kernel_is_sampled ? 0 : take(account.system - off_clock), manifest.end, rows);

  const bool kernel_time_is_known = kernel_is_sampled || account.user + account.system > 0;
  const Gap& unexplained = kernel_time_is_known ? kOtherGap : kOtherOrKernelGap;
  spread(unknown_loss ? kLostGap : unexplained, rest + parts.unknown, manifest.end, rows);
  return rows;
}

}  // namespace candor
