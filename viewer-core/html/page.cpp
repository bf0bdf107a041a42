#include "viewer-core/html/page.h"

#include <fmt/format.h>
#include <zlib.h>

#include <boost/beast/core/detail/base64.hpp>

#include "schemas/base/text.h"
#include "schemas/base/units.h"
#include "viewer-core/html/course.h"

namespace candor {
namespace {

#include "viewer-core/html/page_assets.inc"

constexpr size_t kMostDataBytes = 19'000'000;
constexpr size_t kMostDiffNodes = 50'000;

/// Deflated, and in base64, which cannot end the element that holds it.
std::string packed(const std::string& json) {
  uLongf size = compressBound(json.size());
  std::vector<Bytef> bytes(size);
  if (compress2(bytes.data(), &size, reinterpret_cast<const Bytef*>(json.data()), json.size(), 3) != Z_OK)
    throw Error("out of memory");
  namespace base64 = boost::beast::detail::base64;
  std::string text(base64::encoded_size(size), '\0');
  base64::encode(text.data(), bytes.data(), size);
  return text;
}

std::string banner(const std::string& title, const Completeness& completeness) {
  std::string html = fmt::format(R"(<div class="verdict {0}"><b>{1}: {0}</b> {2} samples)",
                                 completeness.verdict(), xml_text(title), completeness.samples());
  for (size_t kind = 0; kind < std::size(kStackKindNames); ++kind)
    if (const int64_t count = completeness.stacks(static_cast<StackKind>(kind)); count > 0)
      html += fmt::format(" · {} {} stacks", count, kStackKindNames[kind]);
  for (const Warning& warning : completeness.warnings())
    html += fmt::format("<p><code>{}</code> {} <i>{}</i></p>", describe(warning.cause).name,
                        xml_text(warning.message),
                        warning.remedy == kNothingToDo ? "" : xml_text(warning.remedy));
  return html + "</div>";
}

}  // namespace

void write_page(const Selection& selection, const Comparison* comparison, DiffTree& tree, std::FILE* out) {
  Query query = selection.query();
  if (query.metric != "cpu" && query.metric != "wall" && query.metric != "wait")
    throw Error("the page shows --metric cpu, wall or wait; for an event, use `top` or `export`");
  query.metric = "wall";
  const Selection wall(selection.profile(), query);
  Cube cube(wall);
  std::string data;
  std::vector<std::string> notes;
  for (size_t diff_nodes = kMostDiffNodes;; diff_nodes /= 2) {
    notes = cube.notes();
    data =
        packed(fmt::format(R"({{"metric":"{}",{},{},"diff":{}}})", selection.query().metric, cube.json(),
                           course_json(wall, cube, notes), comparison ? tree.json(diff_nodes + 1) : "null"));
    if (data.size() <= kMostDataBytes || !cube.coarsen()) break;
  }

  std::string banners = banner("Completeness", Completeness(selection));
  const auto remark = [&](const std::string& text) {
    banners += fmt::format(R"(<div class="remark">{}</div>)", xml_text(text));
  };
  if (comparison) {
    for (const Baseline& baseline : comparison->baselines())
      banners += banner("Baseline " + baseline.name, baseline.completeness);
    for (const auto& [condition, difference] : comparison->differences())
      remark(fmt::format("The runs differ in {}: {}.", condition, difference));
    if (const double share = tree.cut_share(); share > 0)
      notes.push_back(fmt::format("In the comparison, {} of the time is joined as [smaller calls].",
                                  format_share(share)));
  }
  if (!notes.empty())
    remark(fmt::format("This page is coarsened, to keep it small. {}", fmt::join(notes, " ")));
  if (selection.is_filtered())
    remark("This page holds only the samples that the command line's filters chose.");
  const Profile& profile = selection.profile();
  fmt::print(out, fmt::runtime(kPageHtml), fmt::arg("style", kPageStyle), fmt::arg("script", kPageScript),
             fmt::arg("banners", banners), fmt::arg("data", data),
             fmt::arg("command", xml_text(profile.recordings[1].command)),
             fmt::arg("facts", xml_text(fmt::format(
                                   "{} on {}, {:g} cores{}", format_duration(selection.elapsed()),
                                   profile.recordings[1].host, profile.cores,
                                   profile.recordings.size() > 2 ? fmt::format(" for each of {} recordings",
                                                                               profile.recordings.size() - 1)
                                                                 : ""))));
}

}  // namespace candor
