// Whole stacks: deep ones, and each kind of frame that real binaries have.
#include <fmt/format.h>
#include <sys/syscall.h>

#include <random>

#include "tests/support/product.h"

namespace candor::testing {
namespace {

const std::vector<std::string> kCalls = {"main", "outer", "leaf"};

/// The rest is start-up and exit.
void check_whole(const std::string& command, const std::vector<std::string>& calls = kCalls) {
  CAPTURE(command);
  const Recorded recorded = record("", command, {User::ordinary});
  const Stacks stacks(recorded.dir);
  CHECK_MESSAGE(stacks.share(calls) > 0.9, stacks.text());
  CHECK_MESSAGE(stacks.share({"[partial stack]"}) < 0.05, stacks.text());
}

double mixed_share(const Stacks& stacks) {
  return stacks.share({"from_left", "right_leaf"}) + stacks.share({"from_right", "left_leaf"});
}

TEST_CASE("deep stacks reach main, and their sides are not mixed" * doctest::test_suite("alone")) {
  need_perf_events();
  const std::string deep = build_deep();
  for (const std::string shape : {" 15 100 0.7", " 15 16000 1.3", " 2100 100 1.3", " 5 1000000 1.3"}) {
    CAPTURE(shape);
    // One stall of the collector costs a dozen stacks in a row, so the share is taken over two runs.
    double whole_share = 0;
    for (const User user : {User::self, User::ordinary}) {
      const Stacks stacks(record("", deep + shape, {user}).dir);
      whole_share += stacks.share({"_start", "main"}) / 2;
      CHECK(mixed_share(stacks) <= 0.01);
    }
    CHECK(whole_share >= 0.99);
  }
}

TEST_CASE("callers that change too fast give partial stacks, not invented ones" *
          doctest::test_suite("alone")) {
  need_perf_events();
  const std::string deep = build_deep();
  for (const std::string shape :
       {" 15 16000 1.5 0.0002", " 500 100 1.5 0.0002", " 15 16000 1.5 0.0002 shared"}) {
    CAPTURE(shape);
    const Recorded recorded = record("", deep + shape, {User::ordinary});
    const Stacks stacks(recorded.dir);
    CHECK(mixed_share(stacks) <= 0.01);
    CHECK(stacks.share({"[partial stack]"}) > 0.8);
    const Analysis reasons = analyze("stacks " + recorded.dir);
    CHECK(reasons.warns("partial_stacks"));
    CHECK_HAS(reasons.rows.at(0).text("remedy"), "--sampler ptrace");
  }
}

TEST_CASE("where the process cannot be read, deep stacks are partial") {
  need_perf_events();
  const Recorded recorded = record("", build_deep() + " 15 16000 0.2",
                                   {.prepare = [] { deny_system_call(SYS_process_vm_readv, EPERM); }});
  CHECK(analyze("stacks " + recorded.dir).rows.at(0).text("reason") == "beyond_window");
}

TEST_CASE("unusual frames are unwound") {
  check_whole(build("stacks/realigned.c"));
  check_whole(build("stacks/signal.c"));
  check_whole(build("stacks/signal.c", "-DALTERNATE"));
  check_whole(build("stacks/no_return.c", "-falign-functions=1"));
  check_whole(build("stacks/huge_leaf.c"));
  check_whole(build("stacks/fiber.c"), {"outer", "leaf"});
}

TEST_CASE("unwind tables are found wherever they are") {
  check_whole(build("stacks/plain.c", "-fno-asynchronous-unwind-tables -fno-unwind-tables"));
  check_whole(build("stacks/plain.c", "-fno-asynchronous-unwind-tables -fno-unwind-tables -gz"));
  check_whole(build("stacks/plain.c", "-g0 -Wl,--no-eh-frame-hdr"));
}

TEST_CASE("musl is unwound, although it has no tables") {
  need_programs("musl-gcc");
  for (const std::string linking : {"", "-static"}) {
    check_whole(build("stacks/stubs.c", "-fno-builtin " + linking, "musl-gcc"));
    check_whole(build("stacks/signal.c", linking, "musl-gcc"));
    check_whole(build("steady.c", linking, "musl-gcc") + " 1 100000000", {"run", "descend"});
  }
}

TEST_CASE("Go is unwound") {
  need_programs("go");
  const std::string program = scratch("plain");
  sh(fmt::format("cd {0} && HOME={0} GOCACHE={0}/cache go build -o plain {1}", folder_name(program),
                 workload("stacks/plain.go")));
  check_whole(program, {"runtime.main", "main.main", "main.outer", "main.leaf"});
}

TEST_CASE("without tables, frame pointers are used and counted, and without either the cure is named") {
  const std::string no_tables = "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables ";
  const Recorded with = record("", build("stacks/plain.c", no_tables + "-fno-omit-frame-pointer"));
  CHECK(Stacks(with.dir).share(kCalls) > 0.9);
  CHECK(analyze(with.dir).warns("frame_pointers"));

  const Recorded without = record("", build("stacks/plain.c", no_tables));
  const Analysis reasons = analyze("stacks " + without.dir);
  CHECK(reasons.warns("partial_stacks"));
  CHECK(reasons.first() == "leaf");
  CHECK(reasons.rows.at(0).text("module") == "plain");
  CHECK_HAS(reasons.rows.at(0).text("remedy"), "-fasynchronous-unwind-tables");
  CHECK(Stacks(without.dir + " --stacks partial").share({"[partial stack]"}) == 1);
}

TEST_CASE("malformed tables and section headers cost stacks at most") {
  const std::string program = build("stacks/plain.c");
  const std::string original = contents(program);
  std::mt19937 random(5);
  const auto offset_of = [&](const std::string& section) {
    return std::stoul(sh(fmt::format("objdump -h {} | awk '$2 == \"{}\" {{print $6}}'", program, section)),
                      nullptr, 16);
  };
  for (const size_t start :
       {offset_of(".eh_frame_hdr"), offset_of(".eh_frame"), offset_of(".eh_frame") + 80,
        offset_of(".debug_info"), offset_of(".debug_line"), original.size() - 160, original.size() - 1400}) {
    std::string bytes = original;
    for (int i = 0; i < 12; ++i) bytes[start + random() % 120] = static_cast<char>(random());
    write_file(program, bytes);
    const Recorded recorded = record("", program, {User::ordinary});
    CHECK(recorded.status == 0);
    CHECK(analyze("top --by module " + recorded.dir).first() == "plain");
  }
}

TEST_CASE("rules that would take unbounded memory are not run") {
  for (const std::string flags : {"", "-DSTATES", "-fno-asynchronous-unwind-tables -fno-unwind-tables"}) {
    CAPTURE(flags);
    const Analysis reasons = analyze("stacks " + record("", build("stacks/costly_rules.c", flags)).dir);
    CHECK(reasons.first() == "outer");
    CHECK(reasons.rows.at(0).text("reason") == "bad_unwind_info");
  }
}

TEST_CASE("stacks are whole in Debian's own programs") {
  need_perf_events();
  need("test -x /usr/bin/python3 -a -x /usr/bin/sqlite3 -a -x /usr/bin/xz",
       "python3, sqlite3 or xz is not installed");
  for (const std::string command :
       {"/usr/bin/python3 -c 'import json; [json.loads(json.dumps(list(range(999)))) for _ in range(5000)]'",
        "/usr/bin/sqlite3 :memory: 'create table t as select random() r from generate_series(1, 700000); "
        "create index i on t(r)'",
        "/usr/bin/xz -kc /bin/bash >/dev/null"}) {
    const Analysis reasons = analyze("stacks " + record("", command, {User::ordinary}).dir);
    CHECK_MESSAGE(reasons.partial <= 0.01 * reasons.samples, reasons.out);
    CHECK(reasons.samples > 50);
  }
}

}  // namespace
}  // namespace candor::testing
