// Glue between Cap'n Proto and the plain structs. Its headers are slow, so only the codecs include this.
#pragma once

#include "schemas/format/capnp_prelude.h"

#include <capnp/message.h>
#include <capnp/serialize.h>
#include <recording.capnp.h>

#include <span>
#include <string>
#include <string_view>

#include "schemas/format/envelope.h"
#include "schemas/format/metadata.h"

namespace candor {

inline capnp::Data::Reader to_data(std::string_view bytes) {
  return {reinterpret_cast<const kj::byte*>(bytes.data()), bytes.size()};
}

inline std::string_view to_view(capnp::Data::Reader data) { return {data.asChars().begin(), data.size()}; }

inline std::string seal_message(RecordKind kind, capnp::MessageBuilder& message) {
  const kj::Array<capnp::word> words = capnp::messageToFlatArray(message);
  return seal_envelope(kind, {words.asChars().begin(), words.asChars().size()});
}

/// Passes the root of `record` to `read`. False if the record is malformed, or `read` throws an Error.
template <class Root, class Read>
bool read_message(std::span<const uint64_t> record, Read read) {
  try {
    // Lists can share their bytes, so the work is limited to a multiple of the record's size.
    const capnp::ReaderOptions options{.traversalLimitInWords = record.size() * 4};
    capnp::FlatArrayMessageReader message(
        {reinterpret_cast<const capnp::word*>(record.data()), record.size()}, options);
    read(message.getRoot<Root>());
    return true;
  } catch (const kj::Exception&) {
    return false;
  } catch (const Error&) {
    return false;
  }
}

void write_run(const Run& run, wire::Run::Builder out);
Run read_run(wire::Run::Reader in);

}  // namespace candor
