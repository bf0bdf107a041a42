#include "tests/support/slurm.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <cstdlib>

namespace candor::testing {
namespace {

// It uses no cgroups, and so changes nothing outside its folder.
constexpr const char* kSlurmConfiguration = R"(ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
SlurmctldLogFile={folder}/slurmctld.log
SlurmdLogFile={folder}/slurmd.log
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MpiDefault=none
NodeName=localhost CPUs=2
PartitionName=all Nodes=localhost Default=YES
)";

}  // namespace

void leave_the_network() {
  need_root();
  need_programs("ip");
  if (unshare(CLONE_NEWNET | CLONE_NEWUTS) != 0) skip("it needs a network namespace");
  constexpr std::string_view kHost = "localhost";
  REQUIRE(sethostname(kHost.data(), kHost.size()) == 0);
  // glibc resolves no IPv4 name while 127.0.0.1 is the only address.
  sh("ip link set lo up && ip address add 127.0.0.2/8 dev lo");
}

PrivateSlurm::PrivateSlurm() {
  need_programs("munged mungekey slurmctld slurmd srun");
  need("test $(nproc) -gt 1", "two tasks need two cores");
  leave_the_network();
  const std::string folder = scratch_folder("slurm");
  const std::string configuration = folder + "/slurm.conf";
  write_file(configuration, fmt::format(fmt::runtime(kSlurmConfiguration), fmt::arg("folder", folder)));
  setenv("SLURM_CONF", configuration.c_str(), 1);

  sh(fmt::format("cd {} && chmod 755 . && mkdir state spool && mungekey --keyfile munge.key", folder));
  daemons_.emplace_back(fmt::format(
      "exec munged --foreground --force --key-file {0}/munge.key --socket {0}/munge.socket --pid-file "
      "{0}/munge.pid --seed-file {0}/munge.seed",
      folder));
  REQUIRE(eventually([&] { return path_exists(folder + "/munge.socket"); }));
  daemons_.emplace_back("exec slurmctld -D");
  daemons_.emplace_back("exec slurmd -D");
  const bool is_up = eventually([] { return run("sinfo --noheader --format %t").out == "idle\n"; });
  REQUIRE_MESSAGE(is_up, contents(folder + "/slurmctld.log"), contents(folder + "/slurmd.log"));
}

bool PrivateSlurm::becomes_idle(Nanos time) {
  return eventually(
      [] {
        sleep_for(200 * kMillisecond);
        return sh("squeue --noheader").empty();
      },
      time);
}

}  // namespace candor::testing
