// Stores a value in an index, by way of JSON's binary form. Only the same release reads it back.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "schemas/base/interner.h"
#include "schemas/format/causes.h"
#include "viewer-core/store/database.h"

namespace candor {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Loss, cause, amount, cpu, start, end, detail, thinned)

inline std::string checksum_text(std::string_view bytes) { return fmt::format("{:016x}", hash_bytes(bytes)); }

template <class T>
std::string encode_value(const T& value) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json(value), bytes);
  return checksum_text(bytes) + bytes;
}

/// Throws DamagedIndex.
template <class T>
T decode_value(std::string_view stored) {
  const std::string_view checksum = stored.substr(0, checksum_text("").size());
  stored.remove_prefix(checksum.size());
  if (checksum != checksum_text(stored)) throw DamagedIndex("a part of the index fails its checksum");
  return nlohmann::json::from_cbor(stored).get<T>();
}

}  // namespace candor
