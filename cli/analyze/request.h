// The command line of `analyze`, as plain settings.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "viewer-core/ingest/index.h"
#include "viewer-core/query/shape.h"
#include "viewer-core/query/top.h"
#include "viewer-core/report/check.h"

namespace candor {

enum class View : uint8_t {
  summary,
  top,
  tree,
  callers,
  source,
  stacks,
  timeline,
  serial,
  imbalance,
  mpi,
  diff,
  check,
  export_,
  html,
  index,
  pack,
  sql,
  asm_,
  loops
};
enum class Format : uint8_t { text, json, csv, markdown, folded, pprof, speedscope, perfetto };

struct Request {
  View view = View::summary;
  IndexSettings index;
  Query query;
  Format format = Format::text;
  std::string output;           // Empty: stdout
  std::optional<size_t> limit;  // Nothing: the view's default
  Shape shape;                  // Without the limit
  bool full_names = false;
  bool with_source = false;
  std::string archive;        // For `pack`; empty: into the result itself
  bool summary_only = false;  // For `index`

  std::vector<Dimension> dimensions;
  std::string function;
  std::string sql;
  TrustPolicy policy;
  std::vector<std::string> baselines;
  std::string junit;
};

/// Nothing if help or the version has been printed instead. Throws for bad usage.
std::optional<Request> parse_request(const std::vector<std::string>& arguments);

}  // namespace candor
