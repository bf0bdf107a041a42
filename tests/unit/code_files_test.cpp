// Which mappings share an open file, and on which thread that is decided.
#include "collector/host/code_files.h"

#include <doctest/doctest.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <atomic>

namespace candor::testing {
namespace {

/// Every mapping is of one file.
class OneFileHost final : public Host {
 public:
  explicit OneFileHost(bool local) : local_(local) {}

  Nanos now() const override { return time; }
  Fd open_mapped_file(const MappingEvent&) const override { return Fd(dup(file.get())); }
  bool is_local(const Fd&) const override { return local_; }
  bool is_mapped_file(const Fd&, const MappingEvent&) const override {
    checked_on = std::this_thread::get_id();
    return true;
  }

  const Fd file = Fd::holding("first build");
  Nanos time = 0;
  mutable std::atomic<std::thread::id> checked_on;

 private:
  const bool local_;
};

TEST_CASE("a library is shared until it is rewritten, and only a local one is checked on the loop's thread") {
  for (const bool is_local : {true, false}) {
    CAPTURE(is_local);
    OneFileHost host(is_local);
    FileThread thread([] { return true; });
    CodeFiles files(host, thread);
    const auto map_again = [&] {
      host.time += kSecond;
      const std::shared_ptr<CodeFile> code = files.open({.time = host.time, .inode = 1, .path = "/lib.so"});
      code->opening().wait();
      return code->serial();
    };
    const uint32_t first = map_again();
    CHECK(map_again() == first);
    CHECK((host.checked_on.load() == std::this_thread::get_id()) == is_local);

    REQUIRE(host.file.write_at(0, "a second, longer build"));
    CHECK(map_again() != first);
  }
}

TEST_CASE("a file system is taken for local only if it is known to be") {
  const std::set<uint64_t> disks = local_disks_in(
      "21 1 254:16 / / rw,relatime shared:1 - ext4 /dev/vdb rw\n"
      "22 21 8:1 / /xfs rw - xfs /dev/sda1 rw\n"
      "23 21 0:50 / /home rw shared:2 master:3 - nfs4 ext4:/home rw\n"
      "24 21 1273:181606 / /scratch rw - lustre mds:/scratch rw\n"
      "25 21 0:51 / /merged rw - overlay overlay rw,lowerdir=/home\n"
      "26 21 8:2 / /cut rw -");
  CHECK(disks == std::set<uint64_t>{makedev(254, 16), makedev(8, 1)});
}

}  // namespace
}  // namespace candor::testing
