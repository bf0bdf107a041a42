#include "schemas/format/metadata.h"

#include <algorithm>
#include <cmath>

#include "schemas/format/columns.h"
#include "schemas/format/trace.h"
#include "schemas/format/wire.h"

namespace candor {
namespace {

constexpr size_t kMaxKeptNamesMemory = 8 * kMaxNamesFileBytes;

Nanos checked_time(int64_t time) {
  if (time < 0 || time > Nanos{1} << 56) throw Error("a stored time is out of range");
  return time;
}

SourceAbilities read_abilities(wire::Run::Reader run) {
  if (!run.hasAbilities()) {
    const bool is_ptrace = to_view(run.getSampler()) == "ptrace";
    return {.mappings = !is_ptrace, .every_thread = !is_ptrace};
  }
  const wire::Abilities::Reader in = run.getAbilities();
  return {.cpu_time = in.getCpuTime(),
          .cpu_total = in.getCpuTotal(),
          .mappings = in.getMappings(),
          .context_switches = in.getContextSwitches(),
          .every_thread = in.getEveryThread()};
}

Manifest read_manifest(wire::Manifest::Reader in) {
  const auto cpu = in.getCpu();
  Manifest manifest{
      .revision = in.getRevision(),
      .run = read_run(in.getRun()),
      .first_sequence = in.getFirstSequence(),
      .end_sequence = in.getEndSequence(),
      .closed = in.getClosed(),
      .end = checked_time(in.getEnd()),
      .exit_code = in.getExitCode(),
      .signal = in.getSignal(),
      .bytes_offered = in.getBytesOffered(),
      .cpu = {checked_time(cpu.getClock()), checked_time(cpu.getUser()), checked_time(cpu.getSystem()),
              checked_time(cpu.getStolen()), checked_time(cpu.getOmitted()), cpu.getSwitches(),
              cpu.getPeakMemory(), cpu.getEndedProcesses(), cpu.getEndedThreads()},
      .names_bytes = in.getNamesBytes(),
      .pace = in.getPace() > 0 && in.getPace() < 1e9F ? in.getPace() : 0,
      .annotated = in.getAnnotated()};
  for (const float scale : in.getCounterScales())
    manifest.counter_scales.push_back(scale >= 1 && scale < 1e6F ? scale : 1);
  for (const auto loss : in.getLosses()) {
    const Cause cause = describe(static_cast<Cause>(loss.getCause())).cause;
    manifest.losses.push_back({.cause = cause,
                               .amount = loss.getAmount(),
                               .cpu = checked_time(loss.getCpu()),
                               .start = checked_time(loss.getStart()),
                               .end = checked_time(loss.getEnd()),
                               .detail = std::string(to_view(loss.getDetail())),
                               .thinned = cause == Cause::rate_lowered});
  }
  return manifest;
}

}  // namespace

void write_run(const Run& run, wire::Run::Builder out) {
  out.setId(run.id);
  out.setCommand(to_data(run.command));
  out.setHost(to_data(run.host));
  out.setArchitecture(to_data(run.architecture));
  out.setKernel(to_data(run.kernel));
  out.setSampler(to_data(run.sampler));
  out.setStartRealtime(run.start_realtime);
  out.setStartMonotonic(run.start_monotonic);
  out.setPeriod(run.period);
  out.setCores(run.cores);
  out.setMaxRaw(run.max_raw);
  out.setKernelFrames(run.kernel_frames);
  out.setWaits(run.waits);
  auto events = out.initEvents(run.events.size());
  for (unsigned i = 0; i < events.size(); ++i) events.set(i, to_data(run.events[i]));
  out.setRank(run.rank);
  out.setRanks(run.ranks);
  out.setJob(to_data(run.job));
  out.setWindow(to_data(run.window));
  out.setAvailableCores(run.available_cores);
  out.setVectorBits(run.vector_bits);
  out.setTraced(run.traced.to_ulong());
  wire::Abilities::Builder abilities = out.initAbilities();
  abilities.setCpuTime(run.abilities.cpu_time);
  abilities.setCpuTotal(run.abilities.cpu_total);
  abilities.setMappings(run.abilities.mappings);
  abilities.setContextSwitches(run.abilities.context_switches);
  abilities.setEveryThread(run.abilities.every_thread);
}

Run read_run(wire::Run::Reader in) {
  Run run{.id = in.getId(),
          .command = std::string(to_view(in.getCommand())),
          .host = std::string(to_view(in.getHost())),
          .architecture = std::string(to_view(in.getArchitecture())),
          .kernel = std::string(to_view(in.getKernel())),
          .sampler = std::string(to_view(in.getSampler())),
          .start_realtime = in.getStartRealtime(),
          .start_monotonic = in.getStartMonotonic(),
          .period = checked_time(in.getPeriod()),
          .cores = in.getCores(),
          .max_raw = in.getMaxRaw(),
          .kernel_frames = in.getKernelFrames(),
          .waits = in.getWaits(),
          .rank = in.getRank(),
          .ranks = in.getRanks(),
          .job = std::string(to_view(in.getJob())),
          .window = std::string(to_view(in.getWindow())),
          .abilities = read_abilities(in),
          .available_cores = in.getAvailableCores(),
          .vector_bits = in.getVectorBits(),
          .traced = in.getTraced()};
  if (in.getEvents().size() > kMaxCounters) throw Error("a recording has too many events");
  for (const auto event : in.getEvents()) run.events.emplace_back(to_view(event));
  return run;
}

int whole_cores(double cores) {
  return cores >= 1 ? static_cast<int>(std::ceil(std::min(cores, 65535.0))) : 1;
}

Nanos CpuAccount::total() const {
  // Resource usage includes each process's exit, which the clock event misses. The event includes
  // processes that nobody reaped, but also time stolen by a hypervisor.
  const Nanos usage = user + system;
  const Nanos whole = usage == 0 ? clock : std::max(usage, clock - stolen);
  if (omitted == 0 || clock == 0) return whole;
  return static_cast<Nanos>(static_cast<double>(whole) * to_seconds(std::max<Nanos>(clock - omitted, 0)) /
                            to_seconds(clock));
}

Nanos CpuAccount::own_stolen() const { return std::clamp<Nanos>(clock - user - system, 0, stolen); }

double CpuAccount::stolen_ratio() const {
  const Nanos usage = user + system;
  return usage > 0 ? to_seconds(own_stolen()) / to_seconds(usage) : 0;
}

std::string encode_manifest(const Manifest& manifest) {
  capnp::MallocMessageBuilder message;
  auto out = message.initRoot<wire::Manifest>();
  out.setRevision(manifest.revision);
  write_run(manifest.run, out.initRun());
  auto losses = out.initLosses(manifest.losses.size());
  for (unsigned i = 0; i < losses.size(); ++i) {
    const Loss& loss = manifest.losses[i];
    losses[i].setCause(static_cast<uint16_t>(loss.cause));
    losses[i].setAmount(loss.amount);
    losses[i].setCpu(loss.cpu);
    losses[i].setStart(loss.start);
    losses[i].setEnd(loss.end);
    losses[i].setDetail(to_data(loss.detail));
  }
  out.setFirstSequence(manifest.first_sequence);
  out.setEndSequence(manifest.end_sequence);
  out.setClosed(manifest.closed);
  out.setEnd(manifest.end);
  out.setExitCode(manifest.exit_code);
  out.setSignal(manifest.signal);
  out.setBytesOffered(manifest.bytes_offered);
  out.setNamesBytes(manifest.names_bytes);
  out.setCounterScales({manifest.counter_scales.data(), manifest.counter_scales.size()});
  out.setPace(manifest.pace);
  out.setAnnotated(manifest.annotated.to_ulong());
  auto cpu = out.initCpu();
  cpu.setClock(manifest.cpu.clock);
  cpu.setUser(manifest.cpu.user);
  cpu.setSystem(manifest.cpu.system);
  cpu.setStolen(manifest.cpu.stolen);
  cpu.setOmitted(manifest.cpu.omitted);
  cpu.setSwitches(manifest.cpu.switches);
  cpu.setPeakMemory(manifest.cpu.peak_memory);
  cpu.setEndedProcesses(manifest.cpu.ended_processes);
  cpu.setEndedThreads(manifest.cpu.ended_threads);
  return seal_message(RecordKind::manifest, message);
}

std::optional<Manifest> decode_manifest(std::string_view bytes) {
  std::optional<Manifest> newest;
  EnvelopeScanner scanner(bytes, RecordKind::manifest);
  for (auto record = scanner.next(); !record.empty(); record = scanner.next())
    read_message<wire::Manifest>(record, [&](wire::Manifest::Reader in) {
      if (!newest || in.getRevision() > newest->revision) newest = read_manifest(in);
    });
  return newest;
}

std::string encode_names(uint64_t module_key, const std::vector<Symbol>& symbols) {
  capnp::MallocMessageBuilder message;
  auto out = message.initRoot<wire::Names>();
  out.setModule(module_key);
  out.setColumns(to_data(encode_symbols(symbols)));
  std::string text;
  for (const Symbol& symbol : symbols) text += symbol.name;
  out.setText(to_data(text));
  return seal_message(RecordKind::names, message);
}

KeptNames decode_names(std::string_view bytes) {
  KeptNames names;
  size_t memory = 0;
  const auto read = [&](wire::Names::Reader in) {
    std::string_view text = to_view(in.getText());
    std::vector<Symbol> from_columns = decode_symbols(to_view(in.getColumns()), text);
    memory += text.size() + (in.getSymbols().size() + from_columns.size()) * sizeof(Symbol);
    if (memory > kMaxKeptNamesMemory) throw Error("too many names");
    std::vector<Symbol>& symbols = names.by_module[in.getModule()];
    std::ranges::move(from_columns, std::back_inserter(symbols));
    for (const auto symbol : in.getSymbols()) {
      symbols.push_back(
          {symbol.getStart(), symbol.getSize(), std::string(text.substr(0, symbol.getNameLength()))});
      text.remove_prefix(symbols.back().name.size());
    }
  };
  EnvelopeScanner scanner(bytes, RecordKind::names);
  for (auto record = scanner.next(); !record.empty(); record = scanner.next())
    if (!read_message<wire::Names>(record, read)) names.damaged = true;
  names.damaged |= scanner.skipped() || scanner.cut_short();
  for (auto& [key, symbols] : names.by_module) std::ranges::stable_sort(symbols, {}, &Symbol::start);
  return names;
}

}  // namespace candor
