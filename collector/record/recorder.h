// Turns what a sampler reports into batches for the writer. It runs on the loop thread.
//
//   sampler -> TaskTable -> StackTaker -> BatchBuilder -> Writer
//           -> Activity, Waits, Regions ------^
#pragma once

#include <random>

#include "collector/record/activity.h"
#include "collector/record/regions.h"
#include "collector/record/timekeeper.h"
#include "collector/stacks/stack_taker.h"
#include "collector/stacks/waits.h"
#include "collector/tasks/job_watch.h"

namespace candor {

class Recorder final : private EventSink {
 public:
  using State = RecordingState;

  /// `markers` may be null.
  Recorder(Source& sampler, MarkerReader* markers, Ledger& ledger, Writer& writer, bool paused);

  /// Reads what the sampler has, and flushes if it is time. Returns how soon to call again.
  Nanos poll();
  /// Reads what the sampler has, and hands everything to the writer.
  void flush();
  /// Paused, it still follows processes and mappings. Once stopped, it stays so.
  void set_state(State state);
  /// The last call.
  void finish();

  State state() const { return time_.state(); }
  /// How long it has been in the state `recording`.
  Nanos recorded_time() const { return time_.recorded_time(batch_.relative(now())); }
  const BatchBuilder& batches() const { return batch_; }

 private:
  void on_sample(const RawSample& raw) override;
  void on_mapping(const MappingEvent& mapping) override;
  void on_fork(Nanos time, TaskId parent, TaskId child) override;
  void on_name(Nanos time, TaskId id, std::string_view name, bool is_exec) override;
  void on_exit(Nanos time, TaskId id) override;
  void on_switch(Nanos time, TaskId id, Switch change) override;
  void on_loss(Loss loss) override;
  void on_history_lost() override;
  void on_switches_known(Nanos time, bool known) override;

  void drain();
  void submit();
  void read_markers(Nanos until);
  void report_lost_markers(Nanos time);
  void on_marker(const MarkerEvent& event);
  void change_state(State state, Nanos time);
  bool recording() const { return state() == State::recording; }
  void retire(uint32_t tid, Nanos time);
  void retire_vanished_tasks();

  Source& sampler_;
  MarkerReader* markers_;
  Ledger& ledger_;
  Writer& writer_;
  const Run run_;
  TaskTable tasks_;
  RuleCache rules_;
  BatchBuilder batch_;
  StillStacks live_;
  StackTaker stacks_;
  Activity activity_;
  Waits waits_;
  Regions regions_;
  JobWatch job_;
  Timekeeper time_;

  bool history_lost_ = false;  // In the current round
  std::vector<uint32_t> vanished_;
  Nanos drained_;  // Everything up to this time has been read.
  Nanos last_marker_ = 0;
  bool lost_markers_reported_ = false;
  std::minstd_rand jitter_;
};

}  // namespace candor
