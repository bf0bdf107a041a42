// A sink that ignores everything; tests override what they look at.
#pragma once

#include "collector/sources/source.h"

namespace candor::testing {

class NullSink : public EventSink {
 public:
  void on_sample(const RawSample&) override {}
  void on_mapping(const MappingEvent&) override {}
  void on_fork(Nanos, TaskId, TaskId) override {}
  void on_name(Nanos, TaskId, std::string_view, bool) override {}
  void on_exit(Nanos, TaskId) override {}
  void on_switch(Nanos, TaskId, Switch, uint16_t) override {}
  void on_burst(const BurstChange&) override {}
  void on_loss(Loss) override {}  // NOLINT(performance-unnecessary-value-param): the interface's signature
  void on_history_lost() override {}
  void on_switches_known(Nanos, bool) override {}
};

}  // namespace candor::testing
