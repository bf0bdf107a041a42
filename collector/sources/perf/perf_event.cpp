#include "collector/sources/perf/perf_event.h"

#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "collector/host/machine.h"
#include "collector/host/procfs.h"

namespace candor {

perf_event_attr inherited_event(uint64_t config, bool with_kernel) {
  perf_event_attr attr{};
  attr.size = sizeof attr;
  attr.type = PERF_TYPE_SOFTWARE;
  attr.config = config;
  attr.disabled = 1;
  attr.enable_on_exec = 1;
  attr.inherit = 1;
  attr.exclude_kernel = !with_kernel;
  attr.exclude_callchain_kernel = !with_kernel;
  attr.exclude_hv = 1;
  attr.use_clockid = 1;
  attr.clockid = CLOCK_MONOTONIC;
  return attr;
}

Fd open_event(perf_event_attr attr, uint32_t pid, int cpu, int leader) {
  return Fd(static_cast<int>(syscall(SYS_perf_event_open, &attr, pid, cpu, leader, PERF_FLAG_FD_CLOEXEC)));
}

std::string explain_denial(int error) {
  const std::string start = fmt::format("perf events are denied (perf_event_open: {})", std::strerror(error));
  const auto paranoid = kernel_setting("perf_event_paranoid");
  constexpr int kHighestUsableParanoid = 2;
  const bool is_android = path_exists("/system/bin/setprop");
  if (is_android && error != ENOSYS)
    return start + "; on Android, allow them with `adb shell setprop security.perf_harden 0`";
  if (paranoid > kHighestUsableParanoid && error != ENOSYS)
    return fmt::format(
        "{} by kernel.perf_event_paranoid={}; allow them with `sysctl kernel.perf_event_paranoid=2`", start,
        *paranoid);
  const bool has_seccomp_filter = status_field(getpid(), "Seccomp") == "2";
  if (has_seccomp_filter)
    return start + " by a seccomp filter; allow that call, as `docker run --cap-add PERFMON` does";
  if (!paranoid) return start + "; the kernel needs CONFIG_PERF_EVENTS";
  if (error == EINVAL || error == E2BIG) return start + "; Candor needs Linux 4.4 or later";
  return fmt::format(
      "{} although kernel.perf_event_paranoid={}; check the security policy (SELinux, AppArmor)", start,
      *paranoid);
}

}  // namespace candor
