#include "schemas/format/packed.h"

#include "schemas/format/wire.h"

namespace candor {
namespace {

constexpr size_t kRecordBytes = 2 * kMiB;
constexpr size_t kMaxDecodedBytes = 4 * kGiB;

/// Encodes addresses from `next` on, until the record is large enough.
std::string encode_record(uint64_t module, FramesByAddress::const_iterator& next,
                          FramesByAddress::const_iterator end) {
  std::map<std::string_view, uint32_t> strings;
  std::vector<std::pair<uint64_t, const SourceFrame*>> frames;
  for (size_t bytes = 0; next != end && bytes < kRecordBytes; ++next)
    for (const SourceFrame& frame : next->second) {
      frames.emplace_back(next->first, &frame);
      bytes += 4 * sizeof(uint64_t);
      for (const std::string* text : {&frame.function, &frame.declared_in, &frame.file})
        if (strings.emplace(*text, strings.size()).second) bytes += text->size() + 2 * sizeof(uint64_t);
    }

  capnp::MallocMessageBuilder message;
  auto out = message.initRoot<wire::Packed>();
  out.setModule(module);
  auto texts = out.initStrings(strings.size());
  for (const auto& [text, position] : strings) texts.set(position, to_data(text));
  auto list = out.initFrames(frames.size());
  for (unsigned i = 0; i < list.size(); ++i) {
    const SourceFrame& frame = *frames[i].second;
    list[i].setAddress(frames[i].first);
    list[i].setFunction(strings[frame.function]);
    list[i].setDeclaredIn(strings[frame.declared_in]);
    list[i].setFile(strings[frame.file]);
    list[i].setLine(frame.line);
    list[i].setInlined(frame.inlined);
    list[i].setNamed(frame.named);
    list[i].setShared(frame.shared);
    list[i].setLambdaLine(frame.lambda_line);
  }
  return seal_message(RecordKind::packed, message);
}

}  // namespace

std::string encode_packed(const PackedFrames& modules) {
  std::string bytes;
  for (const auto& [module, addresses] : modules)
    for (auto next = addresses.begin(); next != addresses.end();)
      bytes += encode_record(module, next, addresses.end());
  return bytes;
}

PackedFrames decode_packed(std::string_view bytes) {
  PackedFrames modules;
  size_t decoded = 0;
  const auto read = [&](wire::Packed::Reader in) {
    std::vector<std::string_view> strings;
    for (const auto text : in.getStrings()) strings.push_back(to_view(text));
    const auto text = [&](uint32_t position) {
      if (position >= strings.size()) throw Error("a packed frame has no name");
      decoded += strings[position].size() + sizeof(std::string);
      if (decoded > kMaxDecodedBytes) throw Error("too many packed frames");
      return std::string(strings[position]);
    };
    FramesByAddress addresses;
    for (const auto frame : in.getFrames())
      addresses[frame.getAddress()].push_back({text(frame.getFunction()), text(frame.getDeclaredIn()),
                                               text(frame.getFile()), frame.getLine(), frame.getInlined(),
                                               frame.getNamed(), frame.getShared(), frame.getLambdaLine()});
    modules[in.getModule()].merge(addresses);
  };
  EnvelopeScanner scanner(bytes, RecordKind::packed);
  for (auto record = scanner.next(); !record.empty(); record = scanner.next())
    read_message<wire::Packed>(record, read);
  return modules;
}

}  // namespace candor
