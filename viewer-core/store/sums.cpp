#include "viewer-core/store/sums.h"

namespace candor {

// So few stay in the processor's cache.
constexpr size_t kMostSumsInMemory = size_t{1} << 16;

SumTable::SumTable(const Database& database, SumLayout layout)
    : width_(layout.sums), blocks_(database, layout.table, SumKey::count + layout.sums) {}

std::span<int64_t> SumTable::sums_of(const SumKey& key) {
  if (keys_.size() > kMostSumsInMemory) write_rows();
  const size_t first = (keys_.intern(key) - 1) * width_;
  if (first == sums_.size()) sums_.resize(first + width_);
  return std::span(sums_).subspan(first, width_);
}

void SumTable::append(const SumKey& key, std::span<const int64_t> sums) {
  const auto [thread, stack, third, fourth] = key.ids;
  blocks_.add({thread, stack, third, fourth}, {reinterpret_cast<const uint64_t*>(sums.data()), sums.size()});
}

void SumTable::write_rows() {
  for (uint32_t id = 1; id < keys_.size(); ++id)
    append(keys_[id], std::span(sums_).subspan((id - 1) * width_, width_));
  keys_.clear();
  sums_.clear();
}

void SumTable::flush() {
  write_rows();
  blocks_.flush();
}

void for_each_sum(const Database& database, SumLayout layout,
                  const std::function<void(const SumKey&, std::span<const int64_t>)>& visit) {
  SumKey key;
  std::vector<int64_t> sums(layout.sums);
  for_each_block(database, layout.table, SumKey::count + layout.sums, [&](const Block& block) {
    for (size_t row = 0; row < block.rows(); ++row) {
      for (size_t i = 0; i < SumKey::count; ++i) key.ids[i] = static_cast<uint32_t>(block.at(row, i));
      for (size_t i = 0; i < sums.size(); ++i) sums[i] = block.at(row, SumKey::count + i);
      visit(key, sums);
    }
  });
}

}  // namespace candor
