// JSON for every output. The library spells and escapes the values.
#pragma once

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdio>
#include <iterator>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

namespace candor {

using Json = nlohmann::ordered_json;

/// On one line, in ASCII. Bytes that are not UTF-8 become U+FFFD.
inline std::string json_text(const Json& value) {
  return value.dump(-1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace);
}

/// Writes a document piece by piece, where a whole `Json` of millions of numbers would take too much memory.
class JsonWriter {
 public:
  void begin_object() { open('{'); }
  void end_object() { close('}'); }
  void begin_array() { open('['); }
  void end_array() { close(']'); }

  /// Starts a member of an object. Its value comes next.
  JsonWriter& key(const std::string& name) {
    value(name);
    text_ += ':';
    needs_comma_ = false;
    return *this;
  }

  void value(const Json& item) {
    separate();
    text_ += json_text(item);
    needs_comma_ = true;
  }

  /// An array, without a `Json` for each element.
  template <std::integral T>
  void integers(const std::vector<T>& numbers) {
    begin_array();
    fmt::format_to(std::back_inserter(text_), "{}", fmt::join(numbers, ","));
    end_array();
  }

  /// What has been written since the last flush.
  const std::string& text() const { return text_; }

  void flush(std::FILE* out) {
    fmt::print(out, "{}", text_);
    text_.clear();
  }

 private:
  void separate() {
    if (needs_comma_) text_ += ',';
  }
  void open(char bracket) {
    separate();
    text_ += bracket;
    needs_comma_ = false;
  }
  void close(char bracket) {
    text_ += bracket;
    needs_comma_ = true;
  }

  std::string text_;
  bool needs_comma_ = false;
};

}  // namespace candor
