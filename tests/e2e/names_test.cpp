// Right names: from every toolchain, from separate debug files, and after the binaries have gone.
#include <fmt/format.h>
#include <netinet/in.h>
#include <sched.h>
#include <sys/socket.h>

#include "schemas/base/text.h"
#include "tests/support/product.h"

namespace candor::testing {
namespace {

bool has_inlined_frames(const Stacks& stacks) {
  return stacks.share_of_work({"main", "outer", "inlined_step", "leaf"}) > 0.9;
}

void check_full_names(const std::string& program, const std::string& options = "") {
  CAPTURE(program);
  const std::string arguments = record("", program, {User::ordinary}).dir + " " + options;
  const Stacks stacks(arguments);
  CHECK_MESSAGE(has_inlined_frames(stacks), stacks.text());
  CHECK(analyze("top --by line " + arguments).first() == "plain.c:8");
}

void check_linker(const std::string& compiler, const std::string& linker) {
  for (const std::string kind : {"-pie -fPIE", "-no-pie -fno-PIE", "-static"})
    check_full_names(build("stacks/plain.c", linker + " " + kind, compiler));
  const std::string library = build("stacks/plain.c", linker + " -shared -fPIC", compiler);
  sh(fmt::format("{0} {1} {2} -o {2}.main", compiler, linker, library));
  check_full_names(library + ".main");

  const Recorded stubs = record("--rate 5000", build("stacks/stubs.c", linker + " -fno-builtin", compiler));
  const Stacks stacks(stubs.dir);
  CHECK(stacks.share_of_work({"main", "outer", "leaf"}, 0.5) > 0.95);
  CHECK(stacks.share({"main", "leaf", "abs@plt"}) > 0);
  CHECK(analyze("top --by module " + stubs.dir).sum("[vdso]") > 0);
}

TEST_CASE("names from gcc and bfd") { check_linker("gcc", "-fuse-ld=bfd"); }

TEST_CASE("names from gcc and gold") {
  need_programs("ld.gold");
  check_linker("gcc", "-fuse-ld=gold");
}

TEST_CASE("names from gcc and mold") {
  need_programs("mold");
  check_linker("gcc", "-fuse-ld=mold");
}

TEST_CASE("names from clang and lld") {
  need_programs("clang-19 ld.lld-19");
  check_linker("clang-19", "-fuse-ld=lld");
  check_full_names(build("stacks/plain.c", "-gsplit-dwarf", "clang-19"));
}

/// Strips `program`, and returns its debug file, which is in a folder of its own.
std::string split_off_debug_file(const std::string& program) {
  const std::string debug = scratch("plain.debug");
  sh(fmt::format("objcopy --only-keep-debug {0} {1} && objcopy --strip-all --add-gnu-debuglink={1} {0}",
                 program, debug));
  return debug;
}

TEST_CASE("debug information in other forms") {
  check_full_names(build("stacks/plain.c", "-gz=zlib"));
  check_full_names(build("stacks/plain.c", "-gsplit-dwarf -gz"));
  check_full_names(build("stacks/plain.c", "-gsplit-dwarf"));
  check_full_names(build("stacks/plain.c", "-gdwarf-4 -gsplit-dwarf"));

  const std::string mini = build("stacks/plain.c");
  sh(fmt::format(
      "objcopy --only-keep-debug {0} {0}.mini && strip -S {0}.mini && xz {0}.mini && strip {0} && "
      "objcopy --add-section .gnu_debugdata={0}.mini.xz {0}",
      mini));
  CHECK(Stacks(record("", mini).dir).share_of_work({"main", "outer", "leaf"}) > 0.9);
}

TEST_CASE("debug information that is compressed with zstd") {
  need("ld --help | grep -q 'compress-debug-sections.*zstd'", "the linker has no zstd");
  check_full_names(build("stacks/plain.c", "-Wl,--compress-debug-sections=zstd"));
  const std::string split = build("stacks/plain.c", "-gsplit-dwarf");
  sh("objcopy --compress-debug-sections=zstd " + folder_name(split) + "/*.dwo");
  check_full_names(split);
}

/// Two units, so that the second one's parts lie at an offset.
std::string build_packaged(const std::string& compiler, const std::string& flags,
                           const std::string& packager) {
  const std::string program = scratch("plain");
  sh(
      fmt::format("cd {} && {} -O2 -g -gsplit-dwarf {} -I {} -c -Dmain=unused {} && {} -O2 -g -gsplit-dwarf "
                  "{} -I {} -c {}",
                  folder_name(program), compiler, flags, workload(""), workload("stacks/cold.c"), compiler,
                  flags, workload(""), workload("stacks/plain.c")));
  sh(fmt::format("cd {} && {} cold.o plain.o -o plain && {} -o plain.dwp *.dwo && rm *.dwo",
                 folder_name(program), compiler, packager));
  return program;
}

TEST_CASE("debug information in a package, from gcc") {
  need_programs("dwp");
  const std::string program = build_packaged("gcc", "-gdwarf-4", "dwp");
  check_full_names(program);
  sh("truncate -s 500 " + program + ".dwp");
  CHECK_HAS(analyze(record("", program).dir).message("debug_info_unreadable"), "plain.dwp is damaged");
}

TEST_CASE("debug information in a package, from clang") {
  need_programs("clang-19 llvm-dwp-19");
  for (const std::string flags : {"-gdwarf-4", "-gdwarf-5", "-gdwarf-5 -ffunction-sections"})
    check_full_names(build_packaged("clang-19", flags, "llvm-dwp-19"));
}

TEST_CASE("debug information that dwz has shared") {
  need_programs("dwz");
  for (const std::string form : {"", "--dwarf-5"}) {
    const std::string program = build("stacks/plain.c");
    sh(fmt::format("cp {0} {0}2 && dwz {1} -r -m {0}.dwz {0} {0}2", program, form));
    check_full_names(program);
    sh("rm " + program + ".dwz");
    CHECK(analyze(record("", program).dir).warns("debug_info_gone"));
  }
}

TEST_CASE("debug information that cannot be read degrades the result, with the reason") {
  struct Damage {
    std::string flags, section;
    size_t offset;
    std::string reason;
  };
  for (const Damage& damage :
       {Damage{"-gz=zlib", ".debug_info", 30, "cannot decompress .debug_info"},
        Damage{"", ".debug_info", 4, "unit"}, Damage{"", ".debug_line", 4, "cannot read a line table"},
        Damage{"", ".debug_abbrev", 0, "cannot read"}}) {
    const std::string program = build("stacks/plain.c", damage.flags);
    const std::string start =
        sh(fmt::format("objdump -h {} | awk '$2 == \"{}\" {{print $6}}'", program, damage.section));
    write_file(program,
               contents(program).replace(std::stoul(start, nullptr, 16) + damage.offset, 8, 8, '\0'));
    const Analysis top = analyze("top " + record("", program).dir);
    CHECK(top.first() == "leaf");
    CHECK(top.verdict == "degraded");
    CHECK_HAS(top.message("debug_info_unreadable"), damage.reason);
  }
  const std::string program = build("stacks/plain.c");
  sh(fmt::format("head -c 2000 {} >{}.debug", split_off_debug_file(program), program));
  CHECK_HAS(analyze(record("", program).dir).message("debug_info_unreadable"), "plain.debug is damaged");
}

TEST_CASE("separate debug files are found, and verified") {
  for (const std::string id : {"-Wl,--build-id", "-Wl,--build-id=none"}) {
    const std::string program = build("stacks/plain.c", id);
    const std::string debug = split_off_debug_file(program);
    const std::string wrong = split_off_debug_file(build("stacks/plain.c", id + " -DLEAF=impostor"));
    const std::string dir = record("", program).dir;
    const Analysis nameless = analyze("top " + dir + " --symbol-path " + folder_name(wrong));
    CHECK(nameless.first().starts_with("plain+0x"));
    CHECK_HAS(nameless.message("symbols_missing"), "plain");
    CHECK(has_inlined_frames(Stacks(dir + " --symbol-path " + folder_name(debug))));
    sh("cp " + debug + " " + folder_name(program));
    check_full_names(program);
  }
}

TEST_CASE("a sysroot supplies binaries, and debug files by build id") {
  const std::string program = build("stacks/plain.c", "-Wl,--build-id=0xabcdef01");
  const std::string debug = split_off_debug_file(program);
  const std::string dir = record("", program).dir;
  const std::string root = scratch_folder("root");
  sh(fmt::format(
      "install -D {0} {1}{0} && rm {0} && install -D {2} {1}/usr/lib/debug/.build-id/ab/cdef01.debug",
      program, root, debug));
  CHECK_FALSE(has_inlined_frames(Stacks(dir)));
  CHECK(has_inlined_frames(Stacks(dir + " --sysroot " + root)));
}

/// Listens on a free port of the loopback interface, and never answers.
struct SilentServer {
  Fd listener{socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  int port = 0;

  SilentServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof address;
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    REQUIRE((bind(listener.get(), generic, size) == 0 && listen(listener.get(), 8) == 0 &&
             getsockname(listener.get(), generic, &size) == 0));
    port = ntohs(address.sin_port);
  }
};

TEST_CASE("debuginfod is asked, for a limited time" * doctest::test_suite("sleepy")) {
  need_programs("python3");
  const std::string program = build("stacks/plain.c", "-Wl,--build-id=0xabcdef02");
  const std::string site = scratch_folder("site");
  sh(fmt::format("install -D {} {}/buildid/abcdef02/debuginfo", split_off_debug_file(program), site));
  const std::string dir = record("", program).dir;
  const auto top_with = [&](int port, const std::string& result) {
    const std::string cache = scratch("cache");
    return analyze("top " + result, {.prepare = [&] {
                     setenv("DEBUGINFOD_URLS", fmt::format("http://127.0.0.1:{}", port).c_str(), 1);
                     setenv("DEBUGINFOD_CACHE_PATH", cache.c_str(), 1);
                     setenv("no_proxy", "127.0.0.1", 1);
                     cpu_set_t one{};
                     CPU_SET(sched_getcpu(), &one);
                     sched_setaffinity(0, sizeof one, &one);
                   }});
  };
  const SilentServer silent;
  CHECK(top_with(silent.port, dir).warns("symbols_missing"));

  // On one CPU, the server is asked for one file at a time, and first for the one that it is slow to deny.
  Process server(fmt::format("exec python3 -u {} {} abcdef03", workload("debuginfod.py"), site));
  const std::string banner = server.await("/)");
  const std::string unknown = build("stacks/plain.c", "-g0 -DLEAF=other -Wl,--build-id=0xabcdef03");
  const std::string both = record("", fmt::format("sh -c '{}; {}'", unknown, program)).dir;
  CHECK(top_with(std::stoi(banner.substr(banner.find("port ") + 5)), both).sum("leaf") > 0.2);
}

TEST_CASE("names outlive the binary, nothing comes from its successor, and pack keeps the rest") {
  for (const std::string id : {"-Wl,--build-id", "-Wl,--build-id=none"}) {
    const std::string program = build("stacks/plain.c", id);
    const std::string plain = record("", program).dir;
    const std::string packed = record("", program).dir;
    sh(analyze_command() + "pack " + packed + " && rm " + packed + "/index.sqlite");
    const std::string successor = build("stacks/plain.c", id + " -DLEAF=fake");
    sh(fmt::format("touch -r {0} {1} && cp -p {1} {0}", program, successor));

    CHECK(Stacks(plain).share_of_work({"main", "outer", "leaf"}) > 0.9);
    CHECK_FALSE(has_inlined_frames(Stacks(plain)));
    CHECK_HAS(analyze(plain).message("debug_info_gone"), "plain");
    CHECK(has_inlined_frames(Stacks(packed)));
    CHECK_FALSE(analyze(packed).warns("debug_info_gone"));
  }
}

TEST_CASE("a binary that is rebuilt between two runs of it keeps both sets of names") {
  const std::string program = build("stacks/plain.c");
  const Recorded recorded = record("", fmt::format("sh -c '{0}; sleep 0.6; cat {1} >{0}; {0}'", program,
                                                   build("stacks/plain.c", "-DLEAF=anew")));
  const Analysis top = analyze("top " + recorded.dir);
  for (const std::string function : {"leaf", "anew"})
    CHECK(top.sum(function, "total") ==
          near(0.25, relative(0.05) + edge_noise(1) + shortfall(unsampled(recorded.dir))));
}

TEST_CASE("code without a reachable file keeps its names") {
  const std::string program = build("stacks/vanishing.c");
  for (const User user : users())
    for (const std::string how : {"deleted", "memfd", "remapped"}) {
      CAPTURE(how);
      const Stacks stacks(record("", program + " " + how + " " + build_library("leaf"), {user}).dir);
      CHECK_MESSAGE(stacks.share_of_work({"main", "outer", "leaf"}, 0.3) > 0.9, stacks.text());
    }
}

TEST_CASE("code in another mount namespace keeps its names") {
  const std::string hidden = scratch_folder("hidden");
  const std::string mount = "unshare -rm sh -c 'mount -t tmpfs none " + hidden;
  need(mount + "'", "a private file system cannot be mounted");
  const Recorded recorded =
      record("", fmt::format("{0} && cp {1} {2}/library && {3} plain {2}/library'", mount,
                             build_library("leaf"), hidden, build("stacks/vanishing.c")));
  CHECK(Stacks(recorded.dir).share_of_work({"main", "outer", "leaf"}, 0.3) > 0.9);
}

/// `command` prints the path of its perf map, which is deleted before the analysis.
Recorded record_jit(const std::string& command) {
  Recorded recorded = record("", command);
  REQUIRE(recorded.out.starts_with("/tmp/perf-"));
  sh("rm " + recorded.out);
  return recorded;
}

TEST_CASE("JIT names are saved with the result") {
  const Stacks stacks(record_jit(build("stacks/jit.c", "-fno-omit-frame-pointer -fno-stack-protector")).dir);
  CHECK_MESSAGE(stacks.share_of_work({"main", "outer", "leaf"}) > 0.9, stacks.text());
}

TEST_CASE("generated code keeps its names in a jitdump, a child, a second mapping and a container") {
  const std::string program = build("stacks/generated.c", "-fno-omit-frame-pointer -fno-stack-protector");
  const auto check = [](const Recorded& recorded) {
    const Stacks stacks(recorded.dir);
    CHECK_MESSAGE(stacks.share_of_work({"main", "outer", "leaf"}) > 0.9, stacks.text());
  };
  check(record("", fmt::format("env -C {} {} dump", scratch_folder("dumps"), program)));
  check(record_jit(program + " fork"));
  check(record_jit(program + " twice"));
  need("unshare -rmpf mount -t tmpfs none /tmp", "a private file system cannot be mounted");
  // The private /tmp may hide the program's folder.
  check(record("", fmt::format("env -C {} unshare -rmpf sh -c 'mount -t tmpfs none /tmp && ./generated map'",
                               folder_name(program))));
}

TEST_CASE("a library that is mapped from a zip file has its names and lines") {
  need_programs("python3");
  const std::string library = build("stacks/zipped.c", "-DLIBRARY -shared -fPIC");
  const std::string archive = scratch("base.apk");
  // A header has 30 bytes, the name, and a field that pads it so that the library starts at a page.
  sh(
      fmt::format("python3 -c 'import zipfile as z; m = z.ZipInfo(\"lib/game.so\"); "
                  "m.extra = b\"\\x35\\xd9\" + (65536 - 45).to_bytes(2, \"little\") + bytes(65536 - 45); "
                  "a = z.ZipFile(\"{}\", \"w\"); a.writestr(m, open(\"{}\", \"rb\").read()); a.close()'",
                  archive, library));
  const std::string dir = record("", fmt::format("{} {} 65536 $(nm {} | awk '/ leaf/ {{print $1}}')",
                                                 build("stacks/zipped.c"), archive, library))
                              .dir;
  CHECK(Stacks(dir).share_of_work({"main", "outer", "leaf"}) > 0.9);
  CHECK(analyze("top --by module " + dir).first() == "game.so");
  CHECK(analyze("top --by line " + dir).first().starts_with("zipped.c:"));
}

TEST_CASE("where the kernel hides its addresses, the result says so") {
  need_root();
  need_perf_events();
  const std::string with_perfmon_only = "setpriv --bounding-set -all,+perfmon,+dac_override ";
  need(with_perfmon_only + "head -1 /proc/kallsyms | grep -q '^0000000000000000'",
       "the addresses are not hidden");
  const std::string dir = scratch("result");
  sh(fmt::format("{}{}-o {} -- dd if=/dev/zero of=/dev/null count=300000", with_perfmon_only,
                 collect_command(), dir));
  CHECK_HAS(analyze(dir).message("kernel_names_hidden"), "kptr_restrict");
}

TEST_CASE("a perf map is trusted only if it belongs to the process's user or root") {
  need_root();
  const std::string jit = build("stacks/jit.c", "-fno-omit-frame-pointer -fno-stack-protector");
  const auto top_of = [&](const std::string& command) { return analyze("top " + record_jit(command).dir); };
  const auto top_after = [&](const std::string& deed) {
    return top_of(fmt::format("env other={} {} {}", scratch("other"), jit, shell_word(deed)));
  };
  const std::string link = "mv $map $other; ln -s $other $map; ";
  CHECK(top_of("setpriv --reuid 65534 " + jit).first() == "leaf");
  CHECK(top_after(link).first() == "leaf");
  for (const auto& [deed, reason] : std::map<std::string, std::string>{
           {"chown 12345 $map", "it belongs to user 12345"},
           {link + "chown -h 12345 $map", "it belongs to user 12345"},
           {link + "chown 12345 $other", "it is a link to a file of user 12345"}}) {
    const Analysis top = top_after(deed);
    CHECK_MESSAGE(top.sum("leaf") == 0, deed);
    CHECK_HAS(top.message("jit_map_ignored"), ".map was ignored: " + reason);
  }
}

TEST_CASE("names from Node.js") {
  need_programs("node");
  const std::string command =
      fmt::format("env -C {} node --perf-basic-prof {}", scratch_folder("logs"), workload("stacks/plain.js"));
  CHECK_HAS(analyze("top " + record_jit(command).dir).first(), "plain.js");
}

TEST_CASE("names from the JVM") {
  need_programs("java javac");
  const std::string classes = scratch_folder("classes");
  sh("javac -d " + classes + " " + workload("stacks/Plain.java"));
  const Recorded recorded =
      record_jit("java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit -cp " + classes + " Plain");
  CHECK_HAS(analyze("top " + recorded.dir).first(), "Plain.");
}

TEST_CASE("names from Rust") {
  need("rustc --version", "rustc is not installed");
  const std::string program = scratch("plain");
  sh("rustc -O " + workload("stacks/plain.rs") + " -o " + program);
  CHECK(Stacks(record("", program).dir).share_of_work({"plain::main", "plain::outer", "plain::leaf"}, 0.4) >
        0.9);
}

TEST_CASE("names from Fortran") {
  CHECK(analyze("top " + record("", build("stacks/module.f90", "-fno-inline", "gfortran")).dir).first() ==
        "mesh::leaf");
}

TEST_CASE("any bytes in a name or path stay text in every format") {
  const std::string name = "=cmd|a;b\n\"c\",\x1b[31m\xff</script>";
  const std::string program = build("stacks/plain.c", "-g0");
  const std::string odd = shell_word(folder_name(program) + "/@x;\n\x1b[2J\xfe");
  sh(fmt::format("objcopy --redefine-sym {} {} {}", shell_word("leaf=" + name), program, odd));
  const std::string dir = record("", odd).dir;
  CHECK(analyze("top " + dir).first() == "=cmd|a;b\n\"c\",\x1b[31m\xef\xbf\xbd</script>");
  for (const std::string view :
       {"summary", "top --by function,module,thread,process", "tree", "callers", "timeline", "serial"})
    for (const std::string format : {"text", "csv", "json"}) {
      const std::string out = sh(fmt::format("{}{} {} --format {}", analyze_command(), view, dir, format));
      CHECK_MESSAGE(out.find_first_of("\x1b\xff\xfe") == std::string::npos, view, format);
    }
  CHECK_HAS(sh(analyze_command() + "top --format csv " + dir),
            "\n\"'=cmd|a;b\\n\"\"c\"\",\\x1b[31m\\xff</script>\",");
  CHECK(Stacks(dir).share_of_work({"outer", R"(=cmd|a:b\n"c",\x1b[31m\xff</script>)"}) > 0.9);
}

}  // namespace
}  // namespace candor::testing
