#include "collector/sources/ptrace/tracee.h"

#include <elf.h>
#include <fmt/format.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>

#include "schemas/base/text.h"

namespace candor {
namespace {

constexpr int64_t kRestartUnlessHandled = -514;  // ERESTARTNOHAND
constexpr unsigned kMemoryDevices = 1;           // The major number of /dev/zero and /dev/urandom

/// Nothing for a thread that has gone, or is 32-bit.
std::optional<user_regs_struct> get_registers(uint32_t tid) {
  user_regs_struct registers{};
  iovec buffer{&registers, sizeof registers};
  if (ptrace(PTRACE_GETREGSET, tid, NT_PRSTATUS, &buffer) != 0 || buffer.iov_len != sizeof registers)
    return std::nullopt;
  return registers;
}

void set_registers(uint32_t tid, user_regs_struct registers) {
  iovec buffer{&registers, sizeof registers};
  ptrace(PTRACE_SETREGSET, tid, NT_PRSTATUS, &buffer);
}

int64_t system_call_result(const user_regs_struct& registers) {
  const std::optional<arch::SystemCall> call = arch::finished_system_call(registers);
  return call ? call->result : 0;
}

Fd open_proc(TaskId id, std::string_view name) {
  return Fd::open(fmt::format("/proc/{}/task/{}/{}", id.pid, id.tid, name));
}

}  // namespace

Tracee::Tracee(TaskId id) : id_(id), stat_(open_proc(id, "stat")), schedstat_(open_proc(id, "schedstat")) {}

std::optional<ProcessStatus> Tracee::status() const {
  return parse_process_status(id_.tid, stat_.read_at(0, 1024));
}

std::optional<Tracee::Times> Tracee::times() const {
  // The file is "CPU-TIME PREEMPTED-TIME TURNS". A kernel without CONFIG_SCHED_INFO lacks it, or gives zeros.
  const std::string text = schedstat_.read_at(0, 128);
  const auto fields = split(trim(text), ' ');
  const bool is_counted = fields.size() == 3 && fields[2] != "0";
  if (is_counted)
    return Times{.cpu = to_number<Nanos>(fields[0]).value_or(0),
                 .preempted = to_number<Nanos>(fields[1]).value_or(0),
                 .turns = to_number(fields[2]).value_or(0)};
  const auto coarse = status();  // In steps of 10 ms
  if (!coarse) return std::nullopt;
  return Times{.cpu = coarse->own_cpu};
}

bool Tracee::read_registers(RawSample& sample) const {
  const auto registers = get_registers(id_.tid);
  sample.foreign_abi = !registers;
  if (!registers) return errno != ESRCH;
  const auto values = arch::in_dwarf_order(*registers);
  for (unsigned number = 0; number < values.size(); ++number) sample.registers.set(number, values[number]);
  return true;
}

bool Tracee::at_system_call() const {
  const auto registers = get_registers(id_.tid);
  const auto read_word = [&](uint64_t address) { return ptrace(PTRACE_PEEKTEXT, id_.tid, address, nullptr); };
  return registers && arch::at_system_call(*registers, read_word);
}

bool Tracee::is_cut_short(const user_regs_struct& registers) const {
  const std::optional<arch::SystemCall> call = arch::finished_system_call(registers);
  const bool is_partial = call && call->result > 0 && static_cast<uint64_t>(call->result) < call->size;
  if (!is_partial) return false;
  struct stat file{};
  if (stat(fmt::format("/proc/{}/fd/{}", id_.tid, call->descriptor).c_str(), &file) != 0) return false;
  // These are the transfers that end early only because of a signal, or else fail at once when repeated.
  const bool is_memory = S_ISCHR(file.st_mode) && major(file.st_rdev) == kMemoryDevices;
  if (call->number == SYS_read) return is_memory;
  return (call->number == SYS_write || call->number == SYS_sendto) && !S_ISREG(file.st_mode);
}

void Tracee::hide_interruption(bool finish_transfers) {
  std::optional<user_regs_struct> registers = get_registers(id_.tid);
  if (!registers) return;
  const std::optional<arch::SystemCall> call = arch::finished_system_call(*registers);
  if (!call) return;
  // The kernel restarts most calls by itself, but not epoll_wait and others with a timeout.
  if (call->result == -EINTR && call->number != SYS_close) {
    arch::set_result(*registers, kRestartUnlessHandled);
    set_registers(id_.tid, *registers);
  } else if (finish_transfers && !transfer_ && is_cut_short(*registers)) {
    transfer_ = Transfer{*registers};
    arch::repeat_for_rest(*registers);
    set_registers(id_.tid, *registers);
  }
}

void Tracee::on_system_call_stop() {
  if (!transfer_) return;
  if (transfer_->entered)
    end_transfer();
  else
    transfer_->entered = true;
}

void Tracee::end_transfer() {
  if (!transfer_) return;
  int64_t bytes = system_call_result(transfer_->registers);
  if (transfer_->entered) {
    const std::optional<user_regs_struct> registers = get_registers(id_.tid);
    const int64_t second_part = registers ? system_call_result(*registers) : 0;
    if (second_part > 0) bytes += second_part;
  }
  arch::set_result(transfer_->registers, bytes);
  set_registers(id_.tid, transfer_->registers);
  transfer_.reset();
}

void Tracee::resume(int signal) const {
  ptrace(transfer_ ? PTRACE_SYSCALL : PTRACE_CONT, id_.tid, nullptr, signal);
}

}  // namespace candor
