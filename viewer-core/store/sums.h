// The tables of blocks that a job's summary has in place of samples.
//
// Each row begins with four columns that say what it is the sum of. Several rows may agree in these.
//
//   table          thread  stack          third      fourth
//   thread_totals  yes     by functions   stack end
//   mpi_totals     yes     by functions   stack end
//   thread_blame   yes     by functions   stack end  kind of blame
//   stack_blame            exact          stack end  kind of blame
//   core_totals    yes                    core       CoreState
//
// "By functions" is one stack for all that have the same functions, so its lines and addresses say nothing.
// Only the call site of MPI is exact.
#pragma once

#include <array>

#include "schemas/base/interner.h"
#include "viewer-core/store/blocks.h"

namespace candor {

struct SumKey {
  enum : uint8_t { thread, stack, third, fourth, count };

  std::array<uint32_t, count> ids{};

  uint64_t key() const {
    return hash_mix(uint64_t{ids[thread]} << 32 | ids[stack], uint64_t{ids[third]} << 32 | ids[fourth]);
  }
  bool operator==(const SumKey&) const = default;
};

// Positions after the key. The events follow from `counters` on. `cpu_squares` has the bits of a double.
struct ThreadSum {
  enum : uint8_t { samples, cpu, wall, wait, preempted, busy, underused, cpu_squares, counters };
};
struct MpiSum {
  enum : uint8_t { elapsed, inferred, count };
};
struct BlameSum {
  enum : uint8_t { blame, saving, count };
};
struct CoreSum {
  enum : uint8_t { cpu, preempted, preempted_for_each_runnable, count };
};

enum class CoreState : uint8_t {
  spinning,
  useful,
  crowded,  // Useful, while its recording had more runnable threads than cores
};

inline CoreState core_state(bool is_useful, int runnable, double cores) {
  if (!is_useful) return CoreState::spinning;
  return runnable > cores ? CoreState::crowded : CoreState::useful;
}

struct SumLayout {
  const char* table;
  size_t sums;
};

inline SumLayout thread_totals_layout(size_t counters) {
  return {"thread_totals", ThreadSum::counters + counters};
}
inline constexpr SumLayout kMpiTotals{"mpi_totals", MpiSum::count};
inline constexpr SumLayout kThreadBlame{"thread_blame", BlameSum::count};
inline constexpr SumLayout kStackBlame{"stack_blame", BlameSum::count};
inline constexpr SumLayout kCoreTotals{"core_totals", CoreSum::count};

/// Adds up rows with one key. Memory is bounded: when there are too many, it writes them and starts again.
class SumTable {
 public:
  SumTable(const Database& database, SumLayout layout);

  /// The sums so far, to add to. They are valid until the next call.
  std::span<int64_t> sums_of(const SumKey& key);
  /// Writes a row as it is.
  void append(const SumKey& key, std::span<const int64_t> sums);
  void flush();

 private:
  void write_rows();

  size_t width_;
  BlockWriter blocks_;
  Interner<SumKey> keys_;
  std::vector<int64_t> sums_;
};

/// The ids are not checked.
void for_each_sum(const Database& database, SumLayout layout,
                  const std::function<void(const SumKey&, std::span<const int64_t>)>& visit);

}  // namespace candor
