#include <algorithm>

#include "schemas/format/chunk.h"
#include "schemas/format/columns.h"
#include "schemas/format/wire.h"

namespace candor {
namespace {

constexpr size_t kMaxNamedRows = size_t{1} << 18;  // Modules and threads, which take more memory
constexpr size_t kMaxPlainBytes = 4 * kMaxRecordBytes;
constexpr size_t kMaxUserAndKernelFrames = kMaxStackFrames + kMaxKernelFrames;

ChunkId id_of(wire::Block::Reader block) {
  if (block.getFirstSequence() > block.getLastSequence() || block.getLastSequence() == UINT32_MAX)
    throw Error("a block has no valid sequence numbers");
  return {block.getRecording(), block.getFirstSequence(), block.getLastSequence()};
}

void require(bool condition) {
  if (!condition) throw Error("a block contradicts its chunk");
}

/// Checks that `count` rows can be added to `table` from id `first`, and returns the size that results.
/// A closing block has no rows, and `first` is zero.
template <class T>
size_t size_after(const std::vector<T>& table, size_t first, size_t count, size_t limit) {
  if (first == 0 && count == 0) return table.size();
  require(first >= table.size() && first + count <= limit);
  return first + count;
}

/// Rows of blocks that were lost stay default, which means "lost".
template <class T>
void extend(std::vector<T>& table, size_t size, std::vector<T>& rows) {
  table.resize(size - rows.size());
  table.insert(table.end(), std::make_move_iterator(rows.begin()), std::make_move_iterator(rows.end()));
}

/// Adds one block to `chunk`, or throws and leaves it as it was.
void add_block(wire::Block::Reader block, Chunk& chunk) {
  Trace& trace = chunk.trace;
  const size_t module_count =
      size_after(trace.modules, block.getFirstModule(), block.getModules().size(), kMaxNamedRows);
  std::vector<Module> modules;
  for (const auto in : block.getModules()) {
    require(in.getKind() <= static_cast<uint8_t>(ModuleKind::marker));
    modules.push_back({static_cast<ModuleKind>(in.getKind()), std::string(to_view(in.getPath())),
                       std::string(to_view(in.getBuildId())), in.getContentHash()});
  }

  const size_t thread_count =
      size_after(trace.threads, block.getFirstThread(), block.getThreads().size(), kMaxNamedRows);
  std::vector<Thread> threads;
  for (const auto in : block.getThreads())
    threads.push_back({in.getPid(), in.getTid(), in.getProcessStart(), std::string(to_view(in.getName())),
                       std::string(to_view(in.getProcessName())), static_cast<int32_t>(in.getRank() - 1)});

  std::vector<Location> locations = decode_locations(to_view(block.getLocations()));
  const size_t location_count =
      size_after(trace.locations, block.getFirstLocation(), locations.size(), kMaxTableRows);
  for (const Location& location : locations) require(location.module < module_count);

  std::vector<StackNode> nodes =
      decode_nodes(to_view(block.getNodes()), block.getFirstNode(), block.getFirstLocation());
  const size_t node_count = size_after(trace.nodes, block.getFirstNode(), nodes.size(), kMaxTableRows);
  for (const StackNode& node : nodes) require(node.location < location_count);

  Events events = decode_samples(to_view(block.getSamples()), block.getCounters());
  for (const Sample& sample : events.samples)
    require(sample.thread < thread_count && sample.stack < node_count && sample.region < node_count);
  require(trace.events.samples.size() + events.samples.size() <= kMaxTableRows);
  require(events.samples.empty() || trace.events.samples.empty() ||
          events.counter_count == trace.events.counter_count);
  events.ticks = decode_ticks(to_view(block.getTicks()));
  require(trace.events.ticks.size() + events.ticks.size() <= kMaxTableRows);
  if (block.hasRun()) chunk.run = read_run(block.getRun());

  extend(trace.modules, module_count, modules);
  extend(trace.threads, thread_count, threads);
  extend(trace.locations, location_count, locations);
  extend(trace.nodes, node_count, nodes);
  trace.events.append(events);
  chunk.thinned_away = std::max(chunk.thinned_away, block.getThinnedAway());
  chunk.sealed = block.getLast();
}

/// Cuts stacks that are deeper than any collector writes, and marks the samples that lost frames.
void mark_damaged_stacks(Chunk& chunk) {
  Trace& trace = chunk.trace;
  std::vector<uint16_t> depth(trace.nodes.size());
  std::vector<bool> lost(trace.nodes.size());
  for (size_t id = 1; id < trace.nodes.size(); ++id) {
    StackNode& node = trace.nodes[id];
    if (depth[node.parent] == kMaxUserAndKernelFrames) {
      node = {};
      chunk.damaged = true;
    }
    depth[id] = depth[node.parent] + 1;
    lost[id] = lost[node.parent] || trace.locations[node.location].module == 0;
  }
  for (Sample& sample : trace.events.samples)
    if (lost[sample.stack]) sample.end = StackEnd::damaged;
}

}  // namespace

std::optional<Chunk> decode_chunk(std::string_view bytes) {
  Chunk chunk;
  uint64_t next_index = 0;
  size_t plain_bytes = 0;
  const auto read = [&](wire::Block::Reader block) {
    const ChunkId id = id_of(block);
    require(next_index == 0 || (id == chunk.id && block.getIndex() >= next_index && !chunk.sealed));
    add_block(block, chunk);
    chunk.id = id;
    chunk.damaged |= block.getIndex() != next_index;
    next_index = uint64_t{block.getIndex()} + 1;
  };
  EnvelopeScanner scanner(bytes, RecordKind::block);
  for (auto record = scanner.next(); !record.empty(); record = scanner.next()) {
    plain_bytes += record.size_bytes();
    if (plain_bytes > kMaxPlainBytes || !read_message<wire::Block>(record, read)) chunk.damaged = true;
    if (plain_bytes > kMaxPlainBytes) break;
  }
  if (next_index == 0) return std::nullopt;
  chunk.damaged |= scanner.skipped() || (chunk.sealed && scanner.cut_short());
  mark_damaged_stacks(chunk);
  return chunk;
}

std::optional<Chunk> read_chunk(const Fd& file) {
  std::optional<Chunk> chunk = decode_chunk(file.read_at(0, kMaxChunkBytes));
  if (chunk && file.size() > kMaxChunkBytes) chunk->damaged = true;
  return chunk;
}

std::optional<ChunkId> peek_chunk(const Fd& file) {
  const std::string first = file.read_at(0, declared_envelope_size(file.read_at(0, kEnvelopeHeaderBytes)));
  EnvelopeScanner scanner(first, RecordKind::block);
  ChunkId id;
  const auto record = scanner.next();
  if (!record.empty() &&
      read_message<wire::Block>(record, [&](wire::Block::Reader block) { id = id_of(block); }))
    return id;
  const std::optional<Chunk> chunk = read_chunk(file);
  return chunk ? std::optional(chunk->id) : std::nullopt;
}

}  // namespace candor
