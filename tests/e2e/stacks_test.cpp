// Whole stacks: deep ones, and each kind of frame that real binaries have.
#include <fmt/format.h>
#include <sys/syscall.h>

#include <limits>
#include <random>

#include "schemas/base/text.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

const std::vector<std::string> kCalls = {"main", "outer", "leaf"};
constexpr double kUnknownSeconds = std::numeric_limits<double>::infinity();

void check_whole(const std::string& command, const std::vector<std::string>& calls = kCalls,
                 double work_seconds = kLeafSeconds) {
  CAPTURE(command);
  const Recorded recorded = record("", command, {User::ordinary});
  const Stacks stacks(recorded.dir);
  CHECK_MESSAGE(stacks.share_of_work(calls, work_seconds) > 0.9, stacks.text());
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
  // It takes up to a dozen snapshots to notice, so the first 50 ms must be a small part of the run.
  for (const std::string shape : {" 15 16000 3 0.0002", " 500 100 3 0.0002", " 15 16000 3 0.0002 shared"}) {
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

TEST_CASE("deep stacks are whole where process_vm_readv is denied" * doctest::test_suite("alone")) {
  need_perf_events();
  for (const bool has_perf_events : {true, false}) {
    const How how{User::ordinary, [&] {
                    deny_system_call(SYS_process_vm_readv, EPERM);
                    if (!has_perf_events) deny_perf_events();
                  }};
    const Stacks stacks(record("", build_deep() + " 15 16000 1.5", how).dir);
    CHECK_MESSAGE(stacks.share({"_start", "main"}) >= 0.98, has_perf_events);
  }
}

TEST_CASE("assembly with no table, an empty one or a wrong one has its true callers, labelled as recovered") {
  need("test $(uname -m) = x86_64", "only x86-64 machine code is read");
  need_programs("clang-19");
  for (const std::string compiler : {"gcc", "clang-19"})
    for (const std::string table : {"-DNO_TABLE", "-DEMPTY_TABLE", "-DWRONG_TABLE"}) {
      CAPTURE(table);
      const std::string dir = record("", build("stacks/assembly.c", table, compiler), {User::ordinary}).dir;
      const Stacks stacks(dir);
      CHECK_MESSAGE(stacks.share_of_work({"_start", "main", "outer", "kernel", "leaf"}) > 0.9, stacks.text());
      CHECK(stacks.share({"decoy", "leaf"}) == 0);
      CHECK(Stacks(dir + " --stacks recovered").share({"leaf"}) > 0.9);
    }
}

TEST_CASE("the first frame of a fiber is a root") {
  need("test $(uname -m) = x86_64", "the switch is written for x86-64");
  check_whole(build("stacks/own_fiber.c"), {"outer", "leaf"});
  need("g++ -print-file-name=libboost_context.so | grep -q /", "Boost.Context is not installed");
  check_whole(build("stacks/boost_fiber.cpp", "-lboost_context", "g++"), {"outer", "leaf"});
}

TEST_CASE("OpenBLAS's kernels have their callers, also on its own threads" * doctest::test_suite("alone")) {
  need("gcc -print-file-name=libopenblas.so.0 | grep -q /", "OpenBLAS is not installed");
  const std::string program = build("stacks/blas.c", "-l:libopenblas.so.0");
  for (const int threads : {1, 2}) {
    const std::string dir =
        record("", fmt::format("env OPENBLAS_NUM_THREADS={} {}", threads, program), {User::ordinary}).dir;
    const Stacks stacks(dir);
    const double small = stacks.share({"main", "small_job", "dgemm_"});
    const double large = stacks.share({"main", "large_job", "dgemm_"});
    CHECK_MESSAGE(small + large > 0.85, stacks.text());  // An idle worker spins.
    CHECK(large > 2 * small);
  }
}

TEST_CASE("30,000 executable mappings cost no samples" * doctest::test_suite("alone")) {
  need_perf_events();
  const Recorded recorded = record("", build("stacks/many_mappings.c") + " 30000");
  const Analysis top = analyze("top " + recorded.dir);
  CHECK_MESSAGE(top.verdict == "complete", top.brief());
  CHECK(top.sum("leaf", "total") == near(0.4, relative(0.1) + shortfall(unsampled(recorded.dir))));
}

TEST_CASE("samples have their stacks and times in a time namespace") {
  need("unshare -rT --monotonic 5000 true", "there are no time namespaces");
  const std::string dir = scratch("result");
  sh(fmt::format("unshare -rT --monotonic 5000 {}-o {} -- {} 15 16000 0.5", collect_command(), dir,
                 build_deep()));
  CHECK(Stacks(dir + " --from 0.1 --to 0.4").share({"_start", "main"}) > 0.9);
}

TEST_CASE("unusual frames are unwound") {
  check_whole(build("stacks/realigned.c"));
  check_whole(build("stacks/signal.c"));
  check_whole(build("stacks/signal.c", "-DALTERNATE"));
  check_whole(build("stacks/no_return.c", "-falign-functions=1"));
  check_whole(build("stacks/huge_leaf.c"), kCalls, 0.5);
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
    check_whole(build("stacks/stubs.c", "-fno-builtin " + linking, "musl-gcc"), kCalls, 0.5);
    check_whole(build("stacks/signal.c", linking, "musl-gcc"));
    check_whole(build("steady.c", linking, "musl-gcc") + " 1 100000000", {"run", "descend"}, kUnknownSeconds);
  }
}

std::string build_go(const std::string& name) {
  need_programs("go");
  const std::string program = scratch(name);
  sh(fmt::format("cd {0} && HOME={0} GOCACHE={0}/cache go build -o {1} {2}.go", folder_name(program), name,
                 workload("stacks/" + name)));
  return program;
}

TEST_CASE("Go is unwound") {
  check_whole(build_go("plain"), {"runtime.main", "main.main", "main.outer", "main.leaf"}, 0.4);
}

TEST_CASE("Go's callers are found across its changes of stack, and none is invented") {
  need("test $(uname -m) = x86_64", "they are followed only on x86-64");
  const Stacks stacks(record("", build_go("switches")).dir);
  CHECK_MESSAGE(stacks.share({"main.main", "main.callC", "leaf"}) > 0.9 * stacks.share({"leaf"}),
                stacks.text());
  const std::string clock = "runtime.nanotime1.abi0";
  CHECK_MESSAGE(stacks.share({"main.main", "main.readClock", clock}) > 0.7 * stacks.share({clock}),
                stacks.text());
  for (const std::string_view line : split(stacks.text(), '\n')) {
    const std::string_view callers = line.substr(0, line.find(";" + clock));
    if (callers != line)
      CHECK_MESSAGE((callers == "[partial stack]" || callers.ends_with("runtime.nanotime")), line);
  }
}

TEST_CASE("compiled code without tables is unwound") {
  const std::string no_tables = "-g0 -fno-asynchronous-unwind-tables -fno-unwind-tables ";
  check_whole(build("stacks/plain.c", no_tables + "-fno-omit-frame-pointer"));
  need("test $(uname -m) = x86_64", "only x86-64 machine code is read");
  check_whole(build("stacks/plain.c", no_tables));
  check_whole(build("stacks/realigned.c", no_tables));
}

TEST_CASE("in generated code, frame pointers are used and counted, and without them the cure is named") {
  const auto run_generated = [](const std::string& flags) {
    const std::string program = build("stacks/generated.c", "-fno-stack-protector " + flags);
    return record("", fmt::format("env -C {} {} dump", scratch_folder("dumps"), program)).dir;
  };
  CHECK(analyze(run_generated("-fno-omit-frame-pointer")).warns("frame_pointers"));

  const std::string without = run_generated("'-D__builtin_frame_address(level)=0'");
  const Analysis reasons = analyze("stacks " + without);
  CHECK(reasons.warns("partial_stacks"));
  CHECK(reasons.first() == "leaf");
  CHECK_HAS(reasons.rows.at(0).text("remedy"), "-fno-omit-frame-pointer");
  CHECK(Stacks(without + " --stacks partial").share({"[partial stack]"}) == 1);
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
    const std::string dir = record("", build("stacks/costly_rules.c", flags)).dir;
    CHECK(Stacks(dir).share_of_work({"outer", "leaf"}) > 0.9);
    // The callers of `outer` can only have come from its machine code.
    CHECK(analyze("top --stacks exact " + dir).sum("leaf") == 0);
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
