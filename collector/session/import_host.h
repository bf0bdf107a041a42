// The host of an import. The recorded processes are gone, so all that it can do is find their files.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "collector/sources/perf_data/perf_data_source.h"

namespace candor {

/// For FileAccess::inline_wait, since its calls must not overlap.
class ImportHost final : public Host {
 public:
  ImportHost(const perf_data::PerfDataSource& source, std::string sysroot);

  Nanos now() const override { return source_.time(); }
  Fd open_mapped_file(const MappingEvent& mapping) const override;
  bool is_mapped_file(const Fd& file, const MappingEvent& mapping) const override;
  SearchPaths search_paths() const override { return {.sysroot = sysroot_}; }

  /// A file like /proc/kallsyms, with the addresses of the recorded kernel. False if it cannot be had.
  Fd kernel_symbols() const;
  /// The files that were missing or could not be checked.
  std::vector<Loss> losses() const;

 private:
  enum class Match : uint8_t { same, likely, different };

  const perf_data::Header& header() const { return source_.reader().header(); }
  Fd open_by_build_id(const MappingEvent& mapping) const;
  Fd open_by_path(const MappingEvent& mapping) const;
  Match match_without_build_id(const Fd& file, const MappingEvent& mapping) const;
  bool is_this_host() const;
  bool is_running_kernel() const;

  const perf_data::PerfDataSource& source_;
  const std::string sysroot_;
  const std::string perf_cache_;
  mutable std::set<std::string> missing_;
  mutable std::set<std::string> unchecked_;
};

}  // namespace candor
