#include "collector/stacks/python/code_objects.h"

#include <boost/locale/encoding_utf.hpp>

namespace candor::python {
namespace {

constexpr size_t kCodeHeaderBytes = 144;  // Up to the last field that we read
constexpr size_t kMaxNameCharacters = 256;
constexpr size_t kMaxFileCharacters = 512;
constexpr size_t kMaxLineTableBytes = 256 * kKiB;
constexpr uint64_t kMaxBytecodeBytes = 16 * kMiB;
constexpr size_t kMaxSearchedPages = 16;
constexpr size_t kObjectAlignment = 8;
constexpr size_t kMemoryLimit = 16 * kMiB;
constexpr size_t kOverheadPerEntry = 384;
constexpr size_t kMaxReusedAddresses = 4096;
constexpr Nanos kReplacementRemembered = kSecond;

// Of `co_flags`
constexpr uint32_t kOptimized = 0x1;
constexpr uint32_t kGeneratorOrCoroutine = 0x20 | 0x80 | 0x200;

/// The allocator puts zero, or a pointer, in place of the count of a freed object.
bool is_alive(std::string_view object) {
  const uint64_t count = number_at(object, kReferenceCount);
  return static_cast<uint32_t>(count) != 0 && static_cast<uint16_t>(count >> 32) == 0;
}

struct Text {
  std::string utf8;
  MemoryRange place;
};

/// Only its first `limit` characters.
std::optional<Text> read_string(const LiveMemory& memory, const Layout& layout, uint64_t address,
                                size_t limit) {
  constexpr size_t kState = 32;
  constexpr unsigned kIsCompact = 1 << 5;
  constexpr unsigned kIsAscii = 1 << 6;
  const std::string header = memory.read(address, kState + 1).value_or("");
  const unsigned state = number_at<uint8_t>(header, kState);
  const unsigned width = state >> 2 & 7;
  if (!is_alive(header) || (state & kIsCompact) == 0 || (width != 1 && width != 2 && width != 4))
    return std::nullopt;

  const size_t length = std::min<uint64_t>(number_at(header, kObjectLength), limit);
  const MemoryRange place{address + ((state & kIsAscii) != 0 ? layout.ascii_text : layout.wide_text),
                          length * width};
  const std::optional<std::string> bytes = memory.read(place.address, place.size);
  if (!bytes) return std::nullopt;
  Text text{.place = place};
  for (size_t i = 0; i < length; ++i) {
    char32_t character = 0;
    std::memcpy(&character, &(*bytes)[i * width], width);
    // So Python keeps the bytes of a file name that are no UTF-8.
    const bool is_escaped_byte = character >= 0xdc80 && character <= 0xdcff;
    if (is_escaped_byte)
      text.utf8 += static_cast<char>(character);
    else
      text.utf8 += boost::locale::conv::utf_to_utf<char>(&character, &character + 1);
  }
  return text;
}

/// Where the content of a bytes object lies. Empty if it has more than `limit`.
MemoryRange content_of_bytes(const LiveMemory& memory, uint64_t address, size_t limit) {
  const uint64_t size = memory.word(address + kObjectLength).value_or(0);
  return {address + kBytesContent, size <= limit ? size : 0};
}

MemoryRange bytecode_of(const LiveMemory& memory, const Layout& layout, uint64_t address,
                        std::string_view header) {
  if (!layout.inlines_calls())
    return content_of_bytes(memory, number_at(header, layout.code.bytecode), kMaxBytecodeBytes);
  const uint64_t instructions = number_at(header, kObjectLength);
  const bool is_plausible = instructions <= kMaxBytecodeBytes / kInstructionBytes;
  return {address + layout.code.bytecode, is_plausible ? instructions * kInstructionBytes : 0};
}

size_t memory_of(const Code& code) {
  return kOverheadPerEntry + code.function.name.size() + code.function.file.size() + code.lines.memory();
}

}  // namespace

/// By its name, since a program that embeds Python can have a copy of the type that no symbol leads to.
bool CodeObjects::is_code_type(const LiveMemory& memory, uint64_t type) {
  constexpr size_t kTypeName = 24;
  constexpr std::string_view kName{"code", sizeof "code"};
  if (code_type_ == 0 && memory.read(memory.word(type + kTypeName).value_or(0), kName.size()) == kName)
    code_type_ = type;
  return code_type_ != 0 && type == code_type_;
}

uint64_t CodeObjects::fingerprint(std::string_view evidence) const {
  uint64_t hash = hash_bytes(evidence.substr(std::min(kCodeHeaderBytes, evidence.size())));
  for (const size_t field :
       {kObjectType, kObjectLength, layout_.code.name, layout_.code.file, layout_.code.line_table})
    hash = hash_mix(hash, number_at(evidence, field));
  if (!layout_.inlines_calls()) hash = hash_mix(hash, number_at(evidence, layout_.code.bytecode));
  return hash_mix(hash, number_at<uint32_t>(evidence, layout_.code.first_line));
}

std::optional<CodeObjects::Entry> CodeObjects::read_entry(const Look& look, uint64_t address) {
  const LiveMemory& memory = look.memory;
  const std::string header = memory.read(address, kCodeHeaderBytes).value_or("");
  if (!is_alive(header) || !is_code_type(memory, number_at(header, kObjectType))) return std::nullopt;
  const auto name = read_string(memory, layout_, number_at(header, layout_.code.name), kMaxNameCharacters);
  const auto file = read_string(memory, layout_, number_at(header, layout_.code.file), kMaxFileCharacters);
  const MemoryRange bytecode = bytecode_of(memory, layout_, address, header);
  if (!name || !file || name->utf8.empty() || bytecode.size == 0) return std::nullopt;

  const auto first_line = number_at<uint32_t>(header, layout_.code.first_line);
  const auto flags = number_at<uint32_t>(header, layout_.code.flags);
  // One replacement is usual: a script's functions take the place of code that ran while Python started.
  const auto reuse = reused_addresses_.find(address);
  const bool keeps_changing = reuse != reused_addresses_.end() && reuse->second > 1;
  Code code{.serial = ++last_serial_,
            .address = address,
            .function = {name->utf8, file->utf8, first_line},
            .bytecode = {bytecode.address, bytecode.address + bytecode.size},
            .trusted_from = look.time + (keeps_changing ? kReplacementRemembered : 0),
            .is_function = (flags & kOptimized) != 0,
            .is_generator = (flags & kGeneratorOrCoroutine) != 0};
  const uint64_t table_object = number_at(header, layout_.code.line_table);
  const uint64_t table_size = memory.word(table_object + kObjectLength).value_or(UINT64_MAX);
  if (table_size <= kMaxLineTableBytes)
    code.lines = {layout_.minor_version, memory.read_up_to(table_object + kBytesContent, table_size),
                  first_line};

  Entry entry{std::make_shared<Code>(std::move(code)),
              {{address, kCodeHeaderBytes}, name->place, file->place}};
  // It may have been freed while it was being read.
  const std::string evidence = memory.read_up_to(entry.evidence);
  const bool is_unchanged = fingerprint(evidence.substr(0, kCodeHeaderBytes)) == fingerprint(header);
  if (!is_alive(evidence) || !is_unchanged) return std::nullopt;
  entry.fingerprint = fingerprint(evidence);
  entry.confirmed_round = look.round;
  return entry;
}

/// A process that has ended contradicts nothing, and neither does an object that was freed and left as it
/// was.
bool CodeObjects::confirm(const Look& look, Entry& entry) {
  if (entry.confirmed_round == look.round) return true;
  entry.confirmed_round = look.round;
  const std::string evidence = look.memory.read_up_to(entry.evidence);
  if (evidence.empty()) return entry.code->is_function || !look.memory.word(code_type_);
  return fingerprint(evidence) == entry.fingerprint;
}

void CodeObjects::forget(uint64_t address) {
  const auto found = entries_.find(address);
  if (found == entries_.end()) return;
  const Code& code = *found->second.code;
  memory_ -= memory_of(code);
  const auto owner = by_bytecode_end_.find(code.bytecode.end);
  if (owner != by_bytecode_end_.end() && owner->second == address) by_bytecode_end_.erase(owner);
  entries_.erase(found);
}

CodePointer CodeObjects::at(const Look& look, uint64_t address) {
  if (const auto known = entries_.find(address); known != entries_.end()) {
    if (confirm(look, known->second)) {
      by_bytecode_end_.try_emplace(known->second.code->bytecode.end, address);
      return known->second.code;
    }
    if (known->second.code->is_function) last_replaced_ = look.time;
    forget(address);
    if (reused_addresses_.size() == kMaxReusedAddresses) reused_addresses_.clear();
    ++reused_addresses_[address];
  }
  std::optional<Entry> entry = read_entry(look, address);
  if (!entry) return nullptr;
  if (memory_ > kMemoryLimit) {
    entries_.clear();
    by_bytecode_end_.clear();
    memory_ = 0;
  }
  memory_ += memory_of(*entry->code);
  by_bytecode_end_[entry->code->bytecode.end] = address;
  return entries_.emplace(address, std::move(*entry)).first->second.code;
}

CodePointer CodeObjects::holding(const Look& look, uint64_t instruction) {
  const auto has_instruction = [&](const CodePointer& code) {
    return code && instruction >= code->bytecode.start && instruction <= code->bytecode.end;
  };
  const auto next = by_bytecode_end_.lower_bound(instruction);
  if (next == by_bytecode_end_.end() || !has_instruction(entries_.at(next->second).code)) return nullptr;
  CodePointer code = at(look, next->second);
  return has_instruction(code) ? code : nullptr;
}

CodePointer CodeObjects::search_before(const Look& look, uint64_t instruction) {
  if (code_type_ == 0) return nullptr;
  uint64_t end = instruction / kObjectAlignment * kObjectAlignment;
  for (size_t pages = 0; pages < kMaxSearchedPages; ++pages) {
    const uint64_t start = (end - 1) / LiveMemory::kPageBytes * LiveMemory::kPageBytes;
    const std::optional<std::string> bytes = look.memory.read(start, end - start);
    if (!bytes) return nullptr;
    for (size_t after = bytes->size(); after > 0; after -= kObjectAlignment) {
      const size_t offset = after - kObjectAlignment;
      if (number_at(*bytes, offset) != code_type_) continue;
      at(look, start + offset - kObjectType);
      return holding(look, instruction);
    }
    end = start;
  }
  return nullptr;
}

/// A function lasts as long as its module, unless the program makes and drops functions as it runs.
bool CodeObjects::was_there(const Code& code, Nanos time) const {
  const bool functions_come_and_go = last_replaced_ && time - *last_replaced_ < kReplacementRemembered;
  return code.trusted_from <= time ||
         (code.is_function && !functions_come_and_go && !reused_addresses_.contains(code.address));
}

}  // namespace candor::python
