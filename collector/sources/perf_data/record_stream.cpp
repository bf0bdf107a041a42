#include "collector/sources/perf_data/record_stream.h"

#include <fmt/format.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>

#include "collector/sources/perf_data/format.h"
#include "schemas/base/error.h"
#include "schemas/base/fields.h"
#include "schemas/base/units.h"

namespace candor::perf_data {
namespace {

constexpr size_t kStepBytes = 128 * kKiB;
constexpr size_t kMaxRecordBytes = 64 * kMiB;  // Only simpleperf's own can pass 64 KiB.

}  // namespace

size_t read_fully(const Fd& input, char* buffer, size_t size) {
  size_t done = 0;
  while (done < size) {
    const ssize_t count = read(input.get(), buffer + done, size - done);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_system_error("reading failed");
    if (count > 0) done += count;
  }
  return done;
}

char* RecordStream::Buffer::reserve(size_t count) {
  if (start_ > 0) std::memmove(bytes_.data(), bytes_.data() + start_, end_ - start_);
  end_ -= std::exchange(start_, 0);
  if (bytes_.size() < end_ + count) bytes_.resize(end_ + count);
  return bytes_.data() + end_;
}

void RecordStream::FreeDecoder::operator()(ZSTD_DCtx* decoder) const { ZSTD_freeDCtx(decoder); }

RecordStream::RecordStream(Fd input, std::optional<uint64_t> size)
    : input_(std::move(input)), size_(size), decoder_(ZSTD_createDCtx()) {}

std::string_view RecordStream::next() {
  while (true) {
    if (const std::string_view record = next_unpacked(); !record.empty()) return record;
    skip(std::exchange(bytes_to_skip_, 0));
    const std::string_view record = next_stored();
    if (record.empty()) return {};

    Fields in(record);
    switch (in.take<perf_event_header>().type) {
      case kCompressedRecord: packed_ = in.rest(); break;
      case kPaddedCompressedRecord:
        packed_ = in.take_bytes(in.take_word());
        if (in.overrun()) throw Error("a compressed record is damaged");
        break;
      case kTracingDataRecord: bytes_to_skip_ = in.take<uint32_t>(); return record;
      case kAuxTraceRecord: bytes_to_skip_ = in.take_word(); return record;
      default: return record;
    }
  }
}

/// Empty if `buffer` does not hold a whole record yet.
std::string_view RecordStream::take_record(Buffer& buffer) const {
  const std::string_view unread = buffer.unread();
  if (unread.size() < sizeof(perf_event_header)) return {};
  const auto header = Fields(unread).take<perf_event_header>();
  size_t size = header.size;
  if (header.type >= kFirstSimpleperfRecord) size |= size_t{header.misc} << 16;
  const bool plausible = header.type != 0 && header.type <= UINT16_MAX && size >= sizeof header;
  if (!plausible || size > kMaxRecordBytes)
    throw Error(
        fmt::format("the records are damaged after {}", format_size(bytes_read_ - stored_.unread().size())));
  if (size > unread.size()) return {};
  buffer.consume(size);
  return unread.substr(0, size);
}

std::string_view RecordStream::next_stored() {
  do {
    if (const std::string_view record = take_record(stored_); !record.empty()) return record;
  } while (read_more());
  const bool inside_record = !stored_.unread().empty() || !unpacked_.unread().empty();
  if (inside_record || (size_ && bytes_read_ < *size_)) throw_cut_short();
  return {};
}

std::string_view RecordStream::next_unpacked() {
  while (true) {
    if (const std::string_view record = take_record(unpacked_); !record.empty()) return record;
    if (packed_.empty() && !decoder_has_more_) return {};
    ZSTD_inBuffer in{packed_.data(), packed_.size(), 0};
    ZSTD_outBuffer out{unpacked_.reserve(kStepBytes), kStepBytes, 0};
    const size_t result = ZSTD_decompressStream(decoder_.get(), &out, &in);
    if (ZSTD_isError(result))
      throw Error(fmt::format("the compressed records are damaged ({})", ZSTD_getErrorName(result)));
    packed_.remove_prefix(in.pos);
    unpacked_.commit(out.pos);
    decoder_has_more_ = out.pos == out.size;
  }
}

bool RecordStream::read_more() {
  const size_t wanted = std::min<uint64_t>(kStepBytes, size_.value_or(UINT64_MAX) - bytes_read_);
  const size_t count = read_fully(input_, stored_.reserve(wanted), wanted);
  stored_.commit(count);
  bytes_read_ += count;
  return count > 0;
}

void RecordStream::skip(uint64_t count) {
  while (count > 0) {
    if (stored_.unread().empty() && !read_more()) throw_cut_short();
    const size_t step = std::min<uint64_t>(count, stored_.unread().size());
    stored_.consume(step);
    count -= step;
  }
}

void RecordStream::throw_cut_short() const {
  if (size_ && bytes_read_ < *size_)
    throw Error(fmt::format("the file has only {} of its {} of records", format_size(bytes_read_),
                            format_size(*size_)));
  throw Error(fmt::format("the input ends inside a record, after {}", format_size(bytes_read_)));
}

}  // namespace candor::perf_data
