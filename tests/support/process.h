// Runs real processes for the tests.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "schemas/base/clock.h"
#include "schemas/base/file.h"
#include "tests/support/scratch.h"

namespace candor::testing {

enum class User : uint8_t { self, ordinary };

/// Both if the tests run as root; otherwise they are ordinary already.
std::vector<User> users();

struct How {
  User user = User::self;
  std::function<void()> prepare;  // Runs in the child, before it gives up root
  bool terminal = false;          // 70 columns wide; all output then counts as `out`
};

struct Outcome {
  int status = 0;  // In the shell's convention
  std::string out;
  std::string err;
  double cpu = 0;          // Seconds, with its reaped descendants
  size_t peak_memory = 0;  // Bytes, of the largest of them

  /// The number that follows `name` at the start of a line of `out`.
  double printed(const std::string& name) const;
};

/// A line of `sh`, in a session of its own. If it starts with `exec`, `pid` is that of the program.
class Process {
 public:
  explicit Process(const std::string& line, const How& how = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  int pid() const { return pid_; }
  void signal(int number) const;
  void type(const std::string& keys) const;
  /// Waits until the output has `text`, and returns the output.
  std::string await(const std::string& text);
  Outcome wait();

 private:
  std::string output();

  std::string out_path_;
  std::string err_path_;
  Fd terminal_;
  std::string from_terminal_;
  int pid_ = 0;
};

Outcome run(const std::string& line, const How& how = {});
/// The output of a line that must succeed.
std::string sh(const std::string& line);
/// Skips the test unless the line succeeds.
void need(const std::string& line, const std::string& reason);
void need_programs(const std::string& programs);
void need_root();

bool eventually(const std::function<bool()>& condition, Nanos within = 20 * kSecond);
void sleep_for(Nanos time);
/// The live processes whose command line has `text`.
std::vector<int> processes_with(const std::string& text);
/// For How::prepare: makes a system call fail with `error`.
void deny_system_call(int number, int error);

}  // namespace candor::testing
