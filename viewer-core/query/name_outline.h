// A function's name with what is inside its brackets left out, and ways to bring parts of that back.
//
//   void std::sort<Cell*, ByMass>(Cell*, Cell*, ByMass)      the name
//   std::sort<…>(…)                                          its outline
//   std::sort<…, ByMass>(…)                                  with one argument opened
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace candor {

inline constexpr std::string_view kEllipsis = "…";

class NameOutline {
 public:
  /// `name` must outlive this.
  explicit NameOutline(std::string_view name);

  std::string text() const;
  /// The first part that is not the same in `other`.
  size_t first_difference(const NameOutline& other) const;
  /// Opens the first hidden part from `position` on by one level. False if there is none.
  bool open(size_t position);

 private:
  struct Part {
    std::string_view text;
    bool hidden = false;

    bool operator==(const Part&) const = default;
  };

  static std::vector<Part> parts_of(std::string_view text);

  std::vector<Part> parts_;
};

/// Without return type, template arguments and parameters: `std::sort`.
std::string bare_name(std::string_view name);

}  // namespace candor
