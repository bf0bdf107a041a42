// Must come before Cap'n Proto's headers. Version 0.9 relies on this overload, which clang does not
// find in C++20 unless it is declared.
#pragma once

#include <capnp/common.h>
#include <kj/string.h>

#if defined(__clang__) && CAPNP_VERSION < 10000
namespace kj {
inline bool operator==(const char* left, const StringPtr& right) { return right.operator==(StringPtr(left)); }
}  // namespace kj
#endif
