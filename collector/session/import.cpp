#include "collector/session/import.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/resource.h>

#include <csignal>
#include <random>

#include "collector/record/recorder.h"
#include "collector/session/closing_words.h"
#include "collector/session/import_host.h"
#include "collector/storage/result_folder.h"
#include "collector/storage/writer.h"
#include "schemas/format/layout.h"

namespace candor {
namespace {

using perf_data::PerfDataSource;

/// In `perf record -o - | collect --import -`, Ctrl-C is meant for perf, whose last records are still to
/// come. A second one ends us too.
void survive_one_interrupt() {
  struct sigaction action{};
  action.sa_handler = [](int) {};
  action.sa_flags = SA_RESETHAND | SA_RESTART;
  sigaction(SIGINT, &action, nullptr);
}

/// Each mapped file stays open.
void allow_many_open_files() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

std::unique_ptr<PerfDataSource> open_source(const std::string& path) try {
  return std::make_unique<PerfDataSource>(perf_data::open_input(path));
} catch (const Error& error) {
  throw Error(fmt::format("cannot import '{}': {}", path, error.what()));
}

Run describe_import(const CollectSettings& settings, const PerfDataSource& source) {
  std::random_device entropy;
  Run run{.id = uint64_t{entropy()} << 32 | entropy(), .max_raw = settings.max_raw};
  source.describe(run);
  if (run.command.empty()) run.command = "imported from " + *settings.import;
  run.start_realtime = source.reader().modified().value_or(now(CLOCK_REALTIME));
  return run;
}

/// What this file leaves unknown, beyond what every import does.
Loss import_note(const PerfDataSource& source, const Run& run, bool has_kernel_names) {
  std::vector<std::string> facts;
  if (!run.abilities.cpu_time)
    facts.emplace_back("it has no clock event, so there is no CPU time or wall time");
  if (!run.kernel_frames)
    facts.emplace_back("the kernel was not sampled");
  else if (!has_kernel_names)
    facts.emplace_back("the symbols of its kernel are not at hand");
  if (!source.reader().header().events.front().samples_have(PERF_SAMPLE_TIME))
    facts.emplace_back("its samples have no times, so they were laid end to end");
  return {.cause = Cause::imported, .detail = fmt::format("{}", fmt::join(facts, "; "))};
}

}  // namespace

int import_recording(const CollectSettings& settings) {
  if (settings.import == "-") survive_one_interrupt();
  allow_many_open_files();
  // This comes first, so that a bad file leaves an earlier result where it is.
  const std::unique_ptr<PerfDataSource> source = open_source(*settings.import);
  const ImportHost host(*source, settings.sysroot);
  const Run run = describe_import(settings, *source);
  const Fd kernel_symbols = host.kernel_symbols();

  Log log("collect");
  Ledger ledger(claim_result_folder(settings.output, settings.overwrite, log), run);
  const HeldFolder folder(settings.output);
  ledger.record(import_note(*source, run, static_cast<bool>(kernel_symbols)));

  WriterSettings writing{.wait_for_room = true,
                         .kallsyms = std::nullopt,
                         .read_jit_maps = false,
                         .debug_search = host.search_paths()};
  if (kernel_symbols) writing.kallsyms = fmt::format("/proc/self/fd/{}", kernel_symbols.get());
  Writer writer(folder.handle(), settings.on_limit, ledger, writing);
  Recorder recorder(host, *source, ledger, writer, {.files = FileAccess::inline_wait});
  while (!source->at_end()) recorder.poll();
  recorder.finish();
  writer.finish();

  for (const Loss& loss : host.losses()) ledger.record(loss);
  if (!ledger.close()) throw_system_error("cannot close the recording");
  log.say(closing_words(ledger.snapshot(), recorder.batches(), writer.ring()));
  log.say("next: analyze " + layout::result_argument(settings.output));
  return 0;
}

}  // namespace candor
