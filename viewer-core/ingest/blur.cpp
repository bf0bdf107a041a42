#include "viewer-core/ingest/blur.h"

#include <fmt/format.h>

namespace candor {
namespace {

constexpr double kShortSpellSamples = 2.5;
// Where a thread's state is random from sample to sample, short spells hold at least half of the rarer state.
constexpr double kBlurredShare = 0.4;
constexpr Nanos kCoarseSlotSamples = 4;
constexpr double kLeastWaitingShare = 0.05;

}  // namespace

void BlurMeter::add(const Stretch& stretch, bool waiting) {
  if (stretch.kind == Stretch::Kind::running) {
    blur_.sampled_time += stretch.length();
    ++blur_.samples;
  }
  Spell& spell = spells_[stretch.thread];
  if (spell.waiting != waiting) {
    const bool is_short = to_seconds(spell.length) < kShortSpellSamples * to_seconds(blur_.mean_sample());
    if (is_short) blur_.time_in_short_spells[spell.waiting] += spell.length;
    spell = {waiting};
  }
  spell.length += stretch.length();
  blur_.time[waiting] += stretch.length();
}

void Blur::add(const Blur& other) {
  for (const bool waiting : {false, true}) {
    time[waiting] += other.time[waiting];
    time_in_short_spells[waiting] += other.time_in_short_spells[waiting];
  }
  sampled_time += other.sampled_time;
  samples += other.samples;
  note_slot(other.longest_slot);
}

bool Blur::report(const std::string& who, IngestFacts& facts) const {
  const auto mostly_short = [&](bool waiting) {
    return to_seconds(time_in_short_spells[waiting]) > kBlurredShare * to_seconds(time[waiting]);
  };
  const bool too_fast = mostly_short(true) || mostly_short(false);
  const bool too_coarse = longest_slot > kCoarseSlotSamples * mean_sample();
  const Nanos waited = time.back();
  const bool matters = to_seconds(waited) > kLeastWaitingShare * to_seconds(time.front() + waited);
  if (matters && too_fast)
    facts.blame_doubts.insert(who + " change between work and waiting faster than they are sampled");
  if (matters && too_coarse)
    facts.blame_doubts.insert(
        fmt::format("{} are compared in slots of {}", who, format_duration(longest_slot)));
  return too_fast || too_coarse;
}

}  // namespace candor
