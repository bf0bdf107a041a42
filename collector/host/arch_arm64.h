// What the collector needs to know about arm64. arch_x86_64.h has the same names, with their meanings.
#pragma once

#include <sys/prctl.h>
#include <sys/user.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

namespace candor::arch {

// x0-x30, sp, pc: DWARF, perf and signal frames all use this order.
inline constexpr unsigned kRegisterCount = 33;
inline constexpr unsigned kFramePointer = 29;
inline constexpr unsigned kStackPointer = 31;
inline constexpr unsigned kReturnAddress = 30;
inline constexpr unsigned kProgramCounter = 32;
inline constexpr bool kHasLinkRegister = true;
inline constexpr std::array<uint8_t, 11> kCalleeSaved = {19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29};

inline constexpr uint64_t kPerfRegisterMask = (uint64_t{1} << kRegisterCount) - 1;
inline constexpr auto kPerfRegisters = [] {
  std::array<uint8_t, kRegisterCount> numbers{};
  for (unsigned i = 0; i < kRegisterCount; ++i) numbers[i] = i;
  return numbers;
}();

inline constexpr auto kSignalRegisters = kPerfRegisters;
inline constexpr uint64_t kSignalRegistersOffset = 128 + 176 + 8;  // siginfo, ucontext's head, fault address

inline std::array<uint64_t, kRegisterCount> in_dwarf_order(const user_regs_struct& r) {
  std::array<uint64_t, kRegisterCount> values{};
  std::memcpy(values.data(), &r, sizeof values);
  return values;
}

/// By the time of a stop, the result has overwritten the first argument, so no call can be repeated.
inline std::optional<SystemCall> finished_system_call(const user_regs_struct& /*r*/) { return std::nullopt; }
inline void set_result(user_regs_struct& /*r*/, int64_t /*result*/) {}
inline void repeat_for_rest(user_regs_struct& /*r*/) {}

/// A thread stops after the `svc`, or on it if the call is to be restarted.
inline bool at_system_call(const user_regs_struct& r, const auto& read_word) {
  constexpr uint32_t kSvc = 0xd4000001;
  const uint64_t two_instructions = read_word(r.pc - sizeof kSvc);
  const auto previous = static_cast<uint32_t>(two_instructions);
  const auto current = static_cast<uint32_t>(two_instructions >> 32);
  return previous == kSvc || current == kSvc;
}

/// VG, the 64-bit words in an SVE vector, which sizes the frames that hold vectors. The target has our vector
/// length, unless it changes its own.
inline std::optional<ConstantRegister> constant_register() {
  constexpr unsigned kVg = 46;
  static const int setting = prctl(PR_SVE_GET_VL);
  if (setting < 0) return std::nullopt;
  return ConstantRegister{kVg, (setting & PR_SVE_VL_LEN_MASK) / sizeof(uint64_t)};
}

/// Removes a pointer authentication code. The instruction, `xpaclri`, does nothing on older processors.
inline uint64_t strip_signature(uint64_t return_address) {
  asm("mov x30, %0\n\thint #7\n\tmov %0, x30" : "+r"(return_address) : : "x30");
  return return_address;
}

inline constexpr size_t kLongestCall = 4;

inline uint32_t instruction(std::string_view code) {
  uint32_t word = 0;
  std::memcpy(&word, code.data(), sizeof word);
  return word;
}

inline std::optional<int32_t> call_distance(std::string_view before) {
  // `bl` is an opcode of 6 bits, and a signed count of instructions from itself to its target.
  constexpr unsigned kOpcodeBits = 6;
  constexpr uint32_t kBl = 0x25;
  constexpr int32_t kInstructionBytes = 4;
  const uint32_t word = instruction(before);
  if (word >> (32 - kOpcodeBits) != kBl) return std::nullopt;
  const int32_t instructions = static_cast<int32_t>(word << kOpcodeBits) >> kOpcodeBits;
  return (instructions - 1) * kInstructionBytes;
}

inline bool ends_in_call(std::string_view before) {
  constexpr uint32_t kBlr = 0xd63f0000;
  constexpr uint32_t kSharedBits = 0xfefff000;  // By blr, blraa and blrab, with any registers
  return call_distance(before) || (instruction(before) & kSharedBits) == kBlr;
}

/// `mov x8, #139; svc #0`
inline bool is_signal_return(std::string_view code) {
  return code.starts_with(std::string_view("\x68\x11\x80\xd2\x01\0\0\xd4", 8));
}

/// Here the unwind table of glibc's fiber root marks it as a root.
inline bool is_fiber_root(std::string_view /*code*/) { return false; }

}  // namespace candor::arch
