// Turns what a sampler reports into batches for the writer. It runs on the loop thread.
//
//   sampler -> TaskTable -> StackTaker -> BatchBuilder -> Writer
//           -> Activity, Waits ---------------^
#pragma once

#include <random>

#include "collector/activity.h"
#include "collector/stack_taker.h"
#include "collector/waits.h"

namespace candor {

class Recorder final : private SampleSink {
 public:
  enum class State : uint8_t { recording, paused, stopped };

  Recorder(Sampler& sampler, Ledger& ledger, Writer& writer, bool paused);

  /// Reads what the sampler has, and flushes if it is time. Returns how soon to call again.
  Nanos poll();
  /// Reads what the sampler has, and hands everything to the writer.
  void flush();
  /// Paused, it still follows processes and mappings. Once stopped, it stays so.
  void set_state(State state);
  /// The last call.
  void finish();

  State state() const { return state_; }
  /// How long it has been in the state `recording`.
  Nanos recorded_time() const;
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
  void account();
  void retire(uint32_t tid, Nanos time);
  void retire_vanished_tasks();

  Sampler& sampler_;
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

  State state_;
  bool stopped_by_limit_ = false;
  bool history_lost_ = false;  // In the current round
  std::vector<uint32_t> vanished_;
  Nanos drained_;    // Everything up to this time has been read.
  Nanos accounted_;  // And this is the end of the last tick.
  Nanos paused_at_ = 0;
  Nanos cpu_clock_ = 0;
  Nanos recorded_time_ = 0;
  std::minstd_rand jitter_;
};

}  // namespace candor
