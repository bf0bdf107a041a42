// The names that text shows for functions. No two functions of a profile get the same one, and a function has
// the same one in every view of it.
#pragma once

#include <map>
#include <set>
#include <string>

#include "viewer-core/query/profile.h"

namespace candor {

class ShortNames {
 public:
  /// `more` are names that the profile need not have, such as a baseline's.
  explicit ShortNames(const Profile& profile, const std::set<std::string>& more = {});

  /// `name` itself if it is short enough, or unknown.
  const std::string& of(const std::string& name) const;
  /// `text` with each name in it shortened.
  std::string within(std::string text) const;

 private:
  std::map<std::string, std::string> shortened_;  // By the full name
};

/// For a name on its own.
std::string short_name(const std::string& name);

}  // namespace candor
