// Runs the view that `analyze` was asked for, and prints it.
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "cli/analyze/request.h"
#include "schemas/launcher.h"
#include "schemas/text.h"
#include "schemas/units.h"
#include "viewer-core/export/export.h"
#include "viewer-core/report/views.h"

namespace candor {
namespace {

TextStyle style_for(int descriptor) {
  const auto variable = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string_view(value ? value : "");
  };
  if (!isatty(descriptor)) return {to_number<uint16_t>(variable("COLUMNS")).value_or(0), false};
  winsize size{};
  ioctl(descriptor, TIOCGWINSZ, &size);
  return {size.ws_col != 0 ? size.ws_col : size_t{80},
          variable("NO_COLOR").empty() && variable("TERM") != "dumb"};
}

/// Quick indexing shows nothing.
std::function<void(double)> terminal_progress() {
  if (!isatty(STDERR_FILENO)) return {};
  return [next = now() + kSecond / 4, shown = false](double done) mutable {
    if (done < 1 && now() < next) return;
    next = now() + kSecond / 10;
    if (done < 1) fmt::print(stderr, "\rindexing {:3.0f}%", done * 100);
    if (done >= 1 && shown) fmt::print(stderr, "\r{:13}\r", "");
    shown = true;
  };
}

/// Stdout, or the file of `-o`.
class Output {
 public:
  explicit Output(const std::string& path)
      : path_(path.empty() ? "stdout" : path), file_(path.empty() ? stdout : std::fopen(path.c_str(), "we")) {
    if (!file_) fail();
  }
  std::FILE* file() const { return file_; }
  void close() const {
    if (std::ferror(file_) || std::fclose(file_) != 0) fail();
  }

 private:
  [[noreturn]] void fail() const { throw_system_error(fmt::format("cannot write to '{}'", path_)); }

  std::string path_;
  std::FILE* file_;
};

Report housekeeping_report(const Request& request, const Index& index, const Selection& selection) {
  Report report{Completeness(selection)};
  report.tables.emplace_back();
  if (request.view == View::pack) {
    for (const std::string& result : request.index.results)
      report.notes.push_back(fmt::format("Packed {} of lines and inlined frames into {}.",
                                         format_size(pack(index.database, result)), result));
  } else {
    report.facts = {{{"index", ""}, index.path}, {{"reused", ""}, int64_t{index.reused}}};
    report.notes.push_back(index.path.empty()
                               ? "The index is temporary: only a single, writable result keeps one."
                           : index.reused ? index.path + " is up to date."
                                          : "Wrote " + index.path + ".");
  }
  return report;
}

CheckOutcome make_report(const Request& request, const Index& index, const Selection& selection,
                         size_t width) {
  const auto limit = [&](size_t for_text) {
    return request.limit.value_or(request.format == Format::text ? for_text : 0);
  };
  std::vector<std::string> results;
  for (const std::string& result : request.index.results) results.push_back(shell_word(result));
  switch (request.view) {
    case View::summary:
      return {summary_view(selection, limit(10), fmt::format("{}", fmt::join(results, " ")))};
    case View::top: return {top_view(selection, request.dimensions, limit(30))};
    case View::tree: return {tree_view(selection, Direction::top_down, request.function, limit(60))};
    case View::callers: return {tree_view(selection, Direction::bottom_up, request.function, limit(60))};
    case View::source: return {source_view(selection, request.function, request.index.search, limit(0))};
    case View::stacks: return {stacks_view(selection, limit(20))};
    case View::timeline: return {timeline_view(selection, width, limit(30))};
    case View::serial: return {serial_view(selection, limit(10))};
    case View::imbalance: return {imbalance_view(selection, limit(15))};
    case View::sql: return {sql_view(selection, request.sql, limit(0))};
    case View::check: return check(selection, request.policy);
    default: return {housekeeping_report(request, index, selection)};
  }
}

// In the order of Format.
constexpr decltype(&export_folded) kExporters[] = {export_folded, export_pprof, export_speedscope,
                                                   export_perfetto};

int run(const Request& request) {
  if (const auto rank = own_rank(); rank && rank->ranks > 1 && request.view == View::index) {
    const size_t done = index_share(request.index, rank->rank, rank->ranks);
    fmt::print(stderr, "analyze, process {} of {}: indexed {} recordings\n", rank->rank, rank->ranks, done);
    return 0;
  }
  const bool binary = request.format == Format::pprof || request.format == Format::perfetto;
  if (binary && request.output.empty() && isatty(STDOUT_FILENO))
    throw Error("that format is binary: name a file with -o");
  const Index index = open_index(request.index);
  const Profile profile(index.database);
  const Selection selection(profile, request.query);
  const Completeness completeness(selection);
  const TextStyle style = request.output.empty() ? style_for(STDOUT_FILENO) : TextStyle();
  std::optional<CheckOutcome> outcome;
  if (request.view != View::export_) outcome = make_report(request, index, selection, style.width);

  // Where the output goes on to another program, the person who runs it would see no warning.
  const bool piped_on =
      !outcome || request.view == View::sql || request.format == Format::csv || !request.output.empty();
  if (piped_on && completeness.severity() != Severity::note)
    print_completeness(completeness, style_for(STDERR_FILENO), stderr);

  const Output output(request.output);
  if (!outcome)
    kExporters[static_cast<size_t>(request.format) - static_cast<size_t>(Format::folded)](
        selection, completeness, output.file());
  else if (request.format == Format::json)
    print_json(outcome->report, output.file());
  else if (request.format == Format::csv)
    print_csv(outcome->report, output.file());
  else
    print_text(outcome->report, style, output.file());
  output.close();
  if (request.fail_on_truncation && completeness.truncated()) return kExitUntrusted;
  return outcome ? outcome->exit_status : 0;
}

}  // namespace
}  // namespace candor

int main(int argc, char** argv) {
  using namespace candor;
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    std::optional<Request> request = parse_request({argv + 1, argv + argc});
    if (!request) return 0;
    request->index.progress = terminal_progress();
    try {
      return run(*request);
    } catch (const DamagedIndex&) {
      request->index.rebuild = true;
      return run(*request);
    }
  } catch (const std::exception& error) {
    std::fprintf(stderr, "analyze: %s\n", printable(error.what()).c_str());
    return kExitBadUsage;
  }
}
