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
inline constexpr uint64_t kPerfRegisterMask = 0xff01ff;  // rax to rip, and r8 to r15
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
  constexpr uint64_t kSyscallInstructionBytes = 2;
  const uint64_t bytes_done = r.rax;
  r.rsi += bytes_done;  // The buffer
  r.rdx -= bytes_done;  // Its size
  r.rax = r.orig_rax;   // The call's number
  r.rip -= kSyscallInstructionBytes;
}

inline std::optional<ConstantRegister> constant_register() { return std::nullopt; }

inline uint64_t strip_signature(uint64_t return_address) { return return_address; }

inline constexpr size_t kLongestCall = 7;

/// For a direct call, its target's distance from the return address. `before` is the kLongestCall bytes
/// before that address.
inline std::optional<int32_t> call_distance(std::string_view before) {
  constexpr char kDirectCall = '\xe8';
  int32_t distance = 0;
  const std::string_view call = before.substr(kLongestCall - 1 - sizeof distance);
  if (call[0] != kDirectCall) return std::nullopt;
  std::memcpy(&distance, &call[1], sizeof distance);
  return distance;
}

/// Whether `code`, of two bytes or more, is one indirect call: FF, ModRM, [SIB], [displacement].
inline bool is_indirect_call(std::string_view code) {
  enum Mode : uint8_t { no_displacement, byte_displacement, long_displacement, in_register };
  constexpr uint8_t kOpcode = 0xff;
  constexpr unsigned kCallOperation = 2;
  constexpr unsigned kSibFollows = 4;  // Two special values of the base
  constexpr unsigned kNoBase = 5;

  const auto modrm = static_cast<uint8_t>(code[1]);
  const unsigned mode = modrm >> 6;
  const unsigned operation = modrm >> 3 & 7;
  unsigned base = modrm & 7;
  if (static_cast<uint8_t>(code[0]) != kOpcode || operation != kCallOperation) return false;

  size_t length = 2;
  if (mode != in_register && base == kSibFollows) {
    if (code.size() == length) return false;
    base = code[length] & 7;
    length += 1;
  }
  if (mode == byte_displacement) length += 1;
  if (mode == long_displacement || (mode == no_displacement && base == kNoBase)) length += 4;
  return length == code.size();
}

/// Whether `before`, the kLongestCall bytes before a return address, end in a call.
inline bool ends_in_call(std::string_view before) {
  if (call_distance(before)) return true;
  for (size_t length = 2; length <= kLongestCall; ++length)
    if (is_indirect_call(before.substr(kLongestCall - length, length))) return true;
  return false;
}

/// `mov $15, %rax; syscall`
inline bool is_signal_return(std::string_view code) {
  return code.starts_with(std::string_view("\x48\xc7\xc0\x0f\0\0\0\x0f\x05", 9));
}

/// Whether `code` is what a library plants under a fiber, as the first return address.
inline bool is_fiber_root(std::string_view code) {
  constexpr std::string_view kEndbr64 = "\xf3\x0f\x1e\xfa";
  if (code.starts_with(kEndbr64)) code.remove_prefix(kEndbr64.size());
  constexpr std::string_view kGlibc = "\x48\x89\xdc";      // mov %rbx, %rsp
  constexpr std::string_view kBoost = "\x48\x31\xff\xe8";  // xor %rdi, %rdi; call _exit
  return code.starts_with(kGlibc) || code.starts_with(kBoost);
}

}  // namespace candor::arch
