// The weights of young threads' samples, on a simulated core whose clocks start anew for each thread.
#include "collector/record/young_threads.h"

#include <random>

#include "tests/support/near.h"
#include "tests/support/scratch.h"

namespace candor::testing {
namespace {

constexpr Nanos kRegular = kMillisecond;
constexpr Nanos kFast = 50 * kMicrosecond;
constexpr Nanos kStep = 5 * kMicrosecond;
constexpr Nanos kRunLength = 20 * kSecond;

/// Threads that run one after another: first in the kernel, then in `setup`, then in `body`.
class ThreadChain {
 public:
  ThreadChain(Nanos kernel, Nanos setup, Nanos body) : kernel_(kernel), setup_(setup) {
    young_.on_burst({0, 0, BurstState::between, kFast});
    for (uint32_t tid = 1; time_ < kRunLength; ++tid) {
      run_thread(tid, kernel + setup + body);
      true_setup += to_seconds(setup);
      true_body += to_seconds(body);
    }
  }

  double true_setup = 0;
  double true_body = 0;
  double seen_setup = 0;
  double seen_body = 0;

 private:
  void run_thread(uint32_t tid, Nanos life) {
    young_.on_birth(tid);
    young_.on_switch(tid, 0, Switch::in, time_);
    Nanos fast_clock = 0;
    for (Nanos age = kStep; age <= life; age += kStep) {
      time_ += kStep;
      if (in_burst_) fast_clock += kStep;
      if (in_burst_ && fast_clock % kFast == 0) sample(tid, age, true);
      if (age % kRegular == 0) sample(tid, age, false);
      if (time_ >= next_change_) toggle_burst();
    }
    young_.on_exit(tid, time_);
  }

  void sample(uint32_t tid, Nanos age, bool is_fast) {
    if (age <= kernel_) return;
    RawSample raw{.time = time_, .task = {1, tid}, .weight = is_fast ? kFast : kRegular};
    raw.from_fast_clock = is_fast;
    (age <= kernel_ + setup_ ? seen_setup : seen_body) += to_seconds(young_.weigh(raw));
  }

  void toggle_burst() {
    in_burst_ = !in_burst_;
    young_.on_burst({time_, 0, in_burst_ ? BurstState::sampling : BurstState::between, kFast});
    // Far from the duty that bursts aim at, as on a busy machine
    const Nanos mean = in_burst_ ? 4 * kFast : 40 * kFast;
    next_change_ = time_ + std::uniform_int_distribution<Nanos>(mean / 2, mean * 3 / 2)(random_);
  }

  Nanos kernel_;
  Nanos setup_;
  YoungThreads young_{kRegular};
  Nanos time_ = 0;
  Nanos next_change_ = 0;
  bool in_burst_ = false;
  std::minstd_rand random_{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp)
};

TEST_CASE("bursts give a long thread's start its time, and count none twice") {
  const ThreadChain chain(0, 625 * kMicrosecond, 10'875 * kMicrosecond);
  CHECK(chain.seen_setup == near(chain.true_setup, relative(0.1)));
  CHECK(chain.seen_setup + chain.seen_body == near(chain.true_setup + chain.true_body, relative(0.01)));
}

TEST_CASE("bursts do not hand a short thread's kernel time to its functions") {
  const ThreadChain chain(225 * kMicrosecond, 150 * kMicrosecond, 200 * kMicrosecond);
  CHECK(chain.seen_setup == near(chain.true_setup, relative(0.1)));
  CHECK(chain.seen_body == near(chain.true_body, relative(0.1)));
}

TEST_CASE("a thread of unknown age, or any without bursts, keeps its regular samples only") {
  YoungThreads young(kRegular);
  const auto weigh = [&](bool is_fast) {
    RawSample raw{.time = kRegular, .task = {1, 1}, .weight = is_fast ? kFast : kRegular};
    raw.from_fast_clock = is_fast;
    return young.weigh(raw);
  };
  young.on_birth(1);
  young.on_switch(1, 0, Switch::in, 0);
  CHECK(weigh(false) == kRegular);
  young.on_burst({kRegular, 0, BurstState::sampling, kFast});
  CHECK(weigh(false) == 0);
  young.forget_ages();
  CHECK(weigh(false) == kRegular);
  for (int i = 0; i < kSamplesPerBurst; ++i) CHECK(weigh(true) == 0);
}

}  // namespace
}  // namespace candor::testing
