// What the collector needs to know about x86-64. arch_arm64.h has the same names. Include registers.h.
#pragma once

#include <sys/user.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace candor::arch {

// Registers go by their DWARF numbers: rax rdx rcx rbx rsi rdi rbp rsp r8-r15, then the return address.
inline constexpr unsigned kRegisterCount = 17;
inline constexpr unsigned kFramePointer = 6;
inline constexpr unsigned kStackPointer = 7;
inline constexpr unsigned kReturnAddress = 16;
inline constexpr unsigned kProgramCounter = 16;
inline constexpr bool kHasLinkRegister = false;
inline constexpr std::array<uint8_t, 6> kCalleeSaved = {3, 6, 12, 13, 14, 15};

/// The registers that a perf sample holds, and the DWARF number of each, in the sample's order.
inline constexpr uint64_t kPerfRegisterMask = 0xff01ff;
inline constexpr std::array<uint8_t, 17> kPerfRegisters = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                           8, 9, 10, 11, 12, 13, 14, 15};

/// The registers that the kernel saves for a signal handler, in order, and their offset from the
/// stack pointer once the handler has returned.
inline constexpr std::array<uint8_t, 17> kSignalRegisters = {8, 9, 10, 11, 12, 13, 14, 15, 5,
                                                             4, 6, 3,  1,  0,  2,  7,  16};
inline constexpr uint64_t kSignalRegistersOffset = 40;

inline std::array<uint64_t, kRegisterCount> in_dwarf_order(const user_regs_struct& r) {
  return {r.rax, r.rdx, r.rcx, r.rbx, r.rsi, r.rdi, r.rbp, r.rsp, r.r8,
          r.r9,  r.r10, r.r11, r.r12, r.r13, r.r14, r.r15, r.rip};
}

inline std::optional<SystemCall> finished_system_call(const user_regs_struct& r) {
  const auto number = static_cast<int64_t>(r.orig_rax);
  if (number < 0) return std::nullopt;
  return SystemCall{number, static_cast<int64_t>(r.rax), static_cast<int>(r.rdi), r.rdx};
}

inline bool at_system_call(const user_regs_struct& r, const auto& /*read_word*/) {
  return finished_system_call(r).has_value();
}

inline void set_result(user_regs_struct& r, int64_t result) { r.rax = result; }

/// Makes the thread repeat a read or write, for the bytes that it did not get to.
inline void repeat_for_rest(user_regs_struct& r) {
  r.rsi += r.rax;
  r.rdx -= r.rax;
  r.rax = r.orig_rax;
  r.rip -= 2;
}

inline uint64_t strip_signature(uint64_t return_address) { return return_address; }

inline constexpr size_t kLongestCall = 7;

/// Whether `before`, the kLongestCall bytes before a return address, end in a call.
inline bool ends_in_call(std::string_view before) {
  const auto byte = [&](size_t back) { return static_cast<uint8_t>(before[kLongestCall - back]); };
  if (byte(5) == 0xe8) return true;
  for (size_t length = 2; length <= kLongestCall; ++length) {  // FF /2, whose ModRM byte gives its length
    const unsigned mode = byte(length - 1) >> 6;
    const unsigned base = byte(length - 1) & 7;
    if (byte(length) != 0xff || (byte(length - 1) >> 3 & 7) != 2) continue;
    const bool indexed = mode != 3 && base == 4;
    const bool absolute = mode == 0 && (indexed && length > 2 ? byte(length - 2) & 7 : base) == 5;
    if (length == 2U + indexed + (mode == 1) + (mode == 2 || absolute ? 4 : 0)) return true;
  }
  return false;
}

/// For a direct call, its target's distance from the return address.
inline std::optional<int32_t> call_distance(std::string_view before) {
  if (before[kLongestCall - 5] != '\xe8') return std::nullopt;
  int32_t distance = 0;
  std::memcpy(&distance, &before[kLongestCall - 4], sizeof distance);
  return distance;
}

/// `mov $15, %rax; syscall`
inline bool is_signal_return(std::string_view code) {
  return code.starts_with(std::string_view("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9));
}

/// glibc's `__start_context`, which makecontext plants under a fiber: `mov %rbx, %rsp`.
inline bool is_fiber_root(std::string_view code) {
  return code.starts_with("\x48\x89\xdc") || code.starts_with("\xf3\x0f\x1e\xfa\x48\x89\xdc");
}

}  // namespace candor::arch
