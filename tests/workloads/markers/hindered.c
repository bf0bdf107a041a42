/* hindered HOW: makes markers after, or around, something that could keep them from their memory. */
#include <candor/markers.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "work.h"

enum { NOBODY = 65534 };

static void must(int succeeded) {
  if (!succeeded) exit(1);
}

static void deny_open(void) {
  struct sock_filter rules[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
                                BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 1),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

/* `when` is "first" or "later": before the first marker, or after it. */
static void hinder(const char* how, const char* when) {
  if (!strstr(how, when)) return;
  if (strstr(how, "lock")) must(mlockall(MCL_CURRENT | MCL_FUTURE) == 0);
  if (strstr(how, "user")) must(setuid(NOBODY) == 0);
}

int main(int argc, char** argv) {
  const char* how = argv[argc - 1];
  const struct rlimit nothing = {0, 0};
  if (strcmp(how, "no-space") == 0) must(setrlimit(RLIMIT_AS, &nothing) == 0);
  if (strcmp(how, "no-open") == 0) deny_open();
  if (strcmp(how, "silent") != 0) {
    hinder(how, "first");
    candor_mark("first");
    hinder(how, "later");
    for (int i = 0; i < 200000; ++i) candor_mark("later");
  }
  if (strstr(how, "lock"))
    must(mmap(NULL, 3 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  if (strcmp(how, "wait") == 0) {
    puts("ready");
    fflush(stdout);
    pause();
  }
  BURN(0.3);
}
