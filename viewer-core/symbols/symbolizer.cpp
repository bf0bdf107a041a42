#include "viewer-core/symbols/symbolizer.h"

#include <fmt/format.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>

namespace candor {
namespace {

constexpr size_t kMaxOpenModules = 4096;
constexpr size_t kDescriptorsPerModule = 4;

void in_parallel(size_t count, const std::function<void(size_t)>& work) {
  cpu_set_t cpus;
  const size_t cores = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
  std::atomic<size_t> next = 0;
  const auto worker = [&] {
    for (size_t i = next++; i < count; i = next++) work(i);
  };
  std::vector<std::future<void>> others;
  while (others.size() + 1 < std::min(cores, count)) others.push_back(std::async(std::launch::async, worker));
  worker();
  for (auto& other : others) other.get();
}

}  // namespace

Symbolizer::Symbolizer(SearchPaths search) : search_(std::move(search)) {
  limit_debuginfod();
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  max_open_ = std::clamp<size_t>(files.rlim_cur / 2 / kDescriptorsPerModule, 1, kMaxOpenModules);
}

Symbolizer::~Symbolizer() = default;

std::vector<std::vector<SourceFrame>> Symbolizer::resolve(std::span<const Module> modules,
                                                          std::span<const Location> locations) {
  struct Job {
    const Module* module;
    std::vector<size_t> positions;
    OpenModule* open;
  };
  std::map<uint32_t, std::vector<size_t>> by_module;
  for (size_t i = 0; i < locations.size(); ++i) by_module[locations[i].module].push_back(i);

  std::vector<std::vector<SourceFrame>> frames(locations.size());
  const auto work = [&](const Job& job) {
    const auto kept = kept_.by_module.find(job.module->key());
    const auto packed = packed_.find(job.module->key());
    for (const size_t i : job.positions) {
      const uint64_t address = locations[i].address;
      if (packed != packed_.end() && packed->second.contains(address))
        frames[i] = packed->second.at(address);
      else
        frames[i] = job.open->frames_at(address, kept == kept_.by_module.end() ? nullptr : &kept->second);
    }
  };

  for (auto next = by_module.begin(); next != by_module.end();) {
    if (open_.size() >= max_open_) open_.clear();
    std::vector<Job> jobs;
    for (; next != by_module.end() && open_.size() < max_open_; ++next) {
      const Module& module = modules[next->first];
      std::unique_ptr<OpenModule>& open = open_[module.key()];
      if (!open) open = std::make_unique<OpenModule>(module, search_);
      jobs.push_back({&module, std::move(next->second), open.get()});
    }
    in_parallel(jobs.size(), [&](size_t i) { work(jobs[i]); });
    for (const Job& job : jobs) {
      const uint64_t key = job.module->key();
      if (const std::string reason = job.open->why_unreadable(); !reason.empty())
        unreadable_[key] = fmt::format("{} ({})", module_name(*job.module), reason);
      else if (job.open->is_gone())
        gone_[key] = module_name(*job.module);
    }
  }
  return frames;
}

}  // namespace candor
