// The sharing of waiting time, the owners of locks, bindings, and the names of runtimes.
#include <rapidcheck.h>

#include <random>

#include "collector/record/bindings.h"
#include "collector/stacks/locks.h"
#include "tests/support/fake_machine.h"
#include "tests/support/near.h"
#include "tests/support/scratch.h"
#include "viewer-core/ingest/blame_pool.h"
#include "viewer-core/symbols/roles.h"

namespace candor::testing {
namespace {

using PoolState = BlamePool::State;

TimeSpan span_ms(int from, int to) { return {from * kMillisecond, to * kMillisecond}; }

TEST_CASE("waiting is shared among the busy, and what nobody causes is unexplained") {
  BlamePool pool(span_ms(0, 100), kMillisecond);
  pool.add(span_ms(0, 100), PoolState::waiting, 2);
  pool.add(span_ms(0, 60), PoolState::busy);
  pool.add(span_ms(0, 20), PoolState::busy);
  pool.settle();
  CHECK(pool.blame(span_ms(0, 20), PoolState::busy).amount == 20 * kMillisecond);
  CHECK(pool.blame(span_ms(0, 20), PoolState::busy).saving == 5 * kMillisecond);
  CHECK(pool.blame(span_ms(0, 60), PoolState::busy).amount == 100 * kMillisecond);
  CHECK(pool.unexplained(span_ms(0, 100)).amount == 40 * kMillisecond);
}

TEST_CASE("a primary that sleeps waits while its worker is busy, and is waited for otherwise") {
  BlamePool pool(span_ms(0, 100), kMillisecond);
  pool.add(span_ms(0, 100), PoolState::unsure);
  pool.add(span_ms(0, 30), PoolState::busy);
  pool.add(span_ms(30, 100), PoolState::waiting);
  pool.settle();
  CHECK(pool.blame(span_ms(0, 30), PoolState::busy).amount == 30 * kMillisecond);
  CHECK(pool.blame(span_ms(0, 100), PoolState::unsure).amount == 70 * kMillisecond);
  CHECK(pool.alone_share(span_ms(0, 100)) == near(0.7, rounding));
}

TEST_CASE("blame and unexplained waiting add up to the waiting") {
  CHECK(rc::check([](uint32_t seed) {
    std::mt19937 random(seed);
    BlamePool pool(span_ms(0, 100), kMillisecond);
    std::vector<std::pair<TimeSpan, PoolState>> stretches;
    Nanos waiting = 0;
    for (int i = 0; i < 30; ++i) {
      const auto start = static_cast<Nanos>(random() % (90 * kMillisecond));
      const TimeSpan span{start, start + static_cast<Nanos>(random() % (10 * kMillisecond))};
      const PoolState state = random() % 2 == 0 ? PoolState::waiting : PoolState::busy;
      pool.add(span, state);
      stretches.emplace_back(span, state);
      if (state == PoolState::waiting) waiting += span.to - span.from;
    }
    pool.settle();
    Nanos claimed = 0;
    for (const auto& [span, state] : stretches)
      claimed += state == PoolState::busy ? pool.blame(span, state).amount : pool.unexplained(span).amount;
    RC_ASSERT(std::abs(claimed - waiting) < kMicrosecond);
  }));
}

TEST_CASE("a mutex's owner is blamed once, from when it is seen to hold it until the waiter wakes") {
  FakeHost host;
  const auto hold = [&](uint32_t owner, int time) {
    const uint32_t mutex[] = {2, 0, owner};
    host.memory.assign(reinterpret_cast<const char*>(mutex), sizeof mutex);
    host.time = at_ms(time);
  };
  const Task waiter{{1, 1}};
  const Task first{{1, 2}};
  const Task second{{1, 3}};
  Locks locks(host);
  locks.start_waiting(waiter, 0x1000, at_ms(10));
  hold(2, 14);
  locks.read_owners();
  CHECK(locks.take_blame(first, at_ms(13)) == 0);
  CHECK(locks.take_blame(second, at_ms(15)) == 0);
  CHECK(locks.take_blame(Task{{9, 2}}, at_ms(15)) == 0);
  CHECK(locks.take_blame(first, at_ms(15)) == 5 * kMillisecond);
  CHECK(locks.take_blame(first, at_ms(16)) == kMillisecond);
  hold(3, 18);
  locks.read_owners();
  CHECK(locks.take_blame(first, at_ms(19)) == 0);
  CHECK(locks.take_blame(second, at_ms(19)) == 3 * kMillisecond);
  locks.stop_waiting(waiter);
  CHECK(locks.take_blame(second, at_ms(20)) == 0);
}

TEST_CASE("the cores in use are those of the bulk of the work, with those of its idle workers") {
  FakeHost host;
  host.bindings = {{1, {0, 1, 2, 3, 4, 5, 6, 7}}, {2, {0}}, {3, {1}}};
  Task launcher{.id = {1, 1}, .slot = 0};
  Task primary{.id = {2, 2}, .slot = 1};
  Task worker{.id = {2, 3}, .slot = 2};
  Bindings bindings(host);
  CHECK(!bindings.cpus_in_use());
  CHECK(bindings.on_sample(launcher, 20 * kMillisecond));
  CHECK(bindings.cpus_in_use() == 8);
  host.bindings[2] = {7};
  bindings.on_sample(primary, 5 * kMillisecond);
  host.bindings[2] = {0};
  bindings.on_sample(primary, kSecond);
  bindings.on_sample(worker, kMillisecond);
  CHECK(bindings.cpus_in_use() == 2);
  CHECK(!bindings.on_sample(primary, kSecond));
  host.bindings[2] = {0, 4};
  CHECK(bindings.on_sample(primary, kSecond));
  CHECK(primary.allowed_cpus == 2);
}

TEST_CASE("an MPI call has one name, whatever its binding") {
  for (const char* name :
       {"MPI_Allreduce", "PMPI_Allreduce", "mpi_allreduce_", "pmpi_allreduce__", "MPI_ALLREDUCE",
        "ompi_allreduce_f", "mpi_allreduce_f08_", "MPI_Allreduce_f08ts", "MPI_Allreduce@plt"})
    CHECK(mpi_call_name(name) == "MPI_Allreduce");
  CHECK(mpi_call_name("tMPI_Wait(tmpi_req_**, tmpi_status_*)") == "tMPI_Wait");
  for (const char* name :
       {"ompi_request_default_wait", "opal_progress", "MPIR_Allreduce", "tMPI_Thread_join", "", "mpi_"})
    CHECK(mpi_call_name(name).empty());
}

TEST_CASE("thread-MPI, TBB and OpenBLAS spin, and what they run is work") {
  CHECK(classify("libgromacs.so.7", "tMPI_Event_wait(tMPI_Event_t*)").runtime == Runtime::mpi);
  CHECK(classify("libgromacs.so.7", "tMPI_Thread_starter(void*)").role == Role::work);
  CHECK(classify("libtbb.so.12", "nameless").runtime == Runtime::tbb);
  CHECK(classify("libtbbmalloc.so.2", "scalable_malloc").role == Role::work);
  CHECK(classify("libopenblas.so.0", "blas_thread_server").role == Role::overhead);
  CHECK(classify("libopenblas.so.0", "dgemm_kernel_ZEN").role == Role::work);
  CHECK(is_openblas("libopenblasp-r0.3.21.so"));
  CHECK(classify("app", "Gate::wait(int)", {"Gate::wait"}).runtime == Runtime::user);
}

}  // namespace
}  // namespace candor::testing
