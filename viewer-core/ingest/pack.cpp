#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "schemas/format/layout.h"
#include "viewer-core/ingest/index.h"
#include "viewer-core/ingest/result_files.h"

namespace candor {

PackedFrames frames_of(const Database& database) {
  PackedFrames modules;
  Statement rows = database.prepare(R"(
    SELECT modules.key, address, functions.name, declared.path, files.path, line, inlined, named, shared,
           lambda_line
    FROM frames JOIN locations ON locations.id = frames.location JOIN modules ON modules.id = locations.module
    JOIN functions ON functions.id = frames.function
    LEFT JOIN files ON files.id = frames.file LEFT JOIN files AS declared ON declared.id = functions.file
    WHERE modules.kind = 'elf' AND NOT modules.gone ORDER BY location, depth)");
  while (rows.step())
    modules[rows.integer(0)][rows.integer(1)].push_back(
        {rows.text(2), rows.text(3), rows.text(4), static_cast<uint32_t>(rows.integer(5)),
         rows.integer(6) != 0, rows.integer(7) != 0, rows.integer(8) != 0,
         static_cast<uint32_t>(rows.integer(9))});
  return modules;
}

PackedCode read_packed_code(const std::vector<std::string>& results) {
  PackedCode all;
  for (const std::string& result : results) {
    const auto bytes = open_result(result)->read(result + "/" + layout::kCode, kMaxPackedFileBytes);
    PackedCode packed = decode_packed_code(bytes.value_or(""));
    std::ranges::move(packed.functions, std::back_inserter(all.functions));
    all.sources.merge(packed.sources);
  }
  return all;
}

void require_packable(const char* name, std::string_view bytes) {
  if (bytes.size() > kMaxPackedFileBytes)
    throw Error(fmt::format("{} would take {}, and the limit is {}", name, format_size(bytes.size()),
                            format_size(kMaxPackedFileBytes)));
}

uint64_t store_packed(const std::string& result, const char* name, std::string_view bytes) {
  const std::string path = result + "/" + name;
  if (!replace_file(path, fmt::format("{}.tmp-{}", path, getpid()), bytes))
    throw_system_error(fmt::format("cannot write '{}'", path));
  return bytes.size();
}

}  // namespace candor
