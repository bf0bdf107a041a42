#include "schemas/format/packed_code.h"

#include "schemas/format/wire.h"

namespace candor {
namespace {

std::string encode_function(const FunctionCode& function) {
  capnp::MallocMessageBuilder message;
  auto out = message.initRoot<wire::Code>();
  out.setModule(function.module);
  out.setMachine(function.machine);
  out.setStart(function.start);
  out.setBytes(to_data(function.bytes));
  auto targets = out.initTargets(function.targets.size());
  for (unsigned i = 0; const auto& [address, name] : function.targets) {
    targets[i].setAddress(address);
    targets[i++].setName(to_data(name));
  }
  return seal_message(RecordKind::code, message);
}

std::string encode_source(const std::string& path, const SourceText& source) {
  capnp::MallocMessageBuilder message;
  auto out = message.initRoot<wire::Source>();
  out.setPath(to_data(path));
  out.setText(to_data(source.text));
  out.setChanged(source.changed);
  return seal_message(RecordKind::source, message);
}

template <class Root, class Read>
void for_each_message(std::string_view bytes, RecordKind kind, Read read) {
  EnvelopeScanner scanner(bytes, kind);
  size_t decoded = 0;
  for (auto record = scanner.next(); !record.empty() && decoded < kGiB; record = scanner.next()) {
    decoded += record.size_bytes();
    read_message<Root>(record, read);
  }
}

}  // namespace

std::span<const SourceFrame> FunctionCode::frames_at(uint64_t address) const {
  const auto next = frames.upper_bound(address);
  return next == frames.begin() ? std::span<const SourceFrame>() : std::prev(next)->second;
}

std::string encode_packed_code(const PackedCode& code) {
  std::string bytes;
  PackedFrames frames;
  for (const FunctionCode& function : code.functions) {
    bytes += encode_function(function);
    frames[function.module].insert(function.frames.begin(), function.frames.end());
  }
  for (const auto& [path, source] : code.sources) bytes += encode_source(path, source);
  return bytes + encode_packed(frames);
}

PackedCode decode_packed_code(std::string_view bytes) {
  PackedCode code;
  PackedFrames frames = decode_packed(bytes);
  for_each_message<wire::Code>(bytes, RecordKind::code, [&](wire::Code::Reader in) {
    FunctionCode function{in.getModule(), in.getMachine(), in.getStart(),
                          std::string(to_view(in.getBytes()))};
    for (const auto target : in.getTargets())
      function.targets[target.getAddress()] = to_view(target.getName());
    const FramesByAddress& all = frames[function.module];
    for (auto at = all.lower_bound(function.start); at != all.end() && function.contains(at->first); ++at)
      function.frames.insert(*at);
    code.functions.push_back(std::move(function));
  });
  for_each_message<wire::Source>(bytes, RecordKind::source, [&](wire::Source::Reader in) {
    code.sources[std::string(to_view(in.getPath()))] = {std::string(to_view(in.getText())), in.getChanged()};
  });
  return code;
}

}  // namespace candor
