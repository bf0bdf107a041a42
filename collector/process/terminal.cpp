#include "collector/process/terminal.h"

#include <unistd.h>

namespace candor {

bool leads_terminal_job(pid_t pid) {
  return getpgid(pid) == pid && getsid(pid) != pid && Terminal().exists();
}

Terminal::Terminal() : device_(Fd::open("/dev/tty", O_RDONLY | O_NONBLOCK)) {}

Terminal::~Terminal() {
  if (is_lent()) tcsetpgrp(device_.get(), getpgrp());
}

bool Terminal::is_ours() const { return tcgetpgrp(device_.get()) == getpgrp(); }

bool Terminal::is_lent() const { return borrower_ != 0 && tcgetpgrp(device_.get()) == borrower_; }

bool Terminal::lend_to(pid_t group) {
  if (tcsetpgrp(device_.get(), group) != 0) return false;
  borrower_ = group;
  return true;
}

}  // namespace candor
