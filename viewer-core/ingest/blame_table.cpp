#include "viewer-core/ingest/blame_table.h"

namespace candor {

BlameTable::BlameTable(const Database& database, Catalog& catalog)
    : catalog_(catalog),
      rows_(database, "blame",
            {"time_ns", "thread", "stack", "stack_end", "region", "kind", "blame_ns", "saving_ns"}) {}

/// Makes it when it is first needed, and keeps it in `id`.
uint32_t BlameTable::label(uint32_t& id, const char* name) {
  if (id == 0) id = catalog_.label(name);
  return id;
}

void BlameTable::add(BlameKind kind, const Stretch& culprit, BlamePool::Claim claim) {
  if (claim.amount < kMicrosecond) return;
  uint32_t stack = culprit.stack;
  if (stack == 0 && culprit.kind == Stretch::Kind::unsampled) stack = label(unsampled_, kUnsampledLabel);
  if (stack == 0) stack = label(blocked_, kBlockedLabel);
  const Nanos time = culprit.start + culprit.length() / 2;
  rows_.cover(time, time);
  rows_.add({time, culprit.thread, stack, static_cast<int64_t>(culprit.stack_end),
             stored_marker_name(culprit.region), static_cast<int64_t>(kind), claim.amount, claim.saving});
}

void BlameTable::add_unexplained(BlameKind kind, const Stretch& waiter, BlamePool::Claim claim) {
  if (claim.amount < kMicrosecond) return;
  Stretch row = waiter;
  row.stack = label(unexplained_, kUnexplainedLabel);
  row.stack_end = StackEnd::exact;
  add(kind, row, claim);
}

}  // namespace candor
