/* main -> outer -> kernel -> leaf, where the last two are x86-64 assembly as people write it. With -DNO_TABLE
   it has no unwind table, with -DEMPTY_TABLE one that ignores the pushes, and with -DWRONG_TABLE one that
   counts too few. `kernel` realigns the stack under old return addresses, and neither has a size. */
#include "work.h"

#if defined(NO_TABLE)
#define TABLE(directive) ""
#else
#define TABLE(directive) directive "\n"
#endif
#if defined(WRONG_TABLE)
#define WRONG(directive) directive "\n"
#else
#define WRONG(directive) ""
#endif

// clang-format off
__asm__(".text\n"
        "leaf:\n" TABLE(".cfi_startproc")
        "  push %r12\n" WRONG(".cfi_adjust_cfa_offset 8")
        "  sub $24, %rsp\n"
        "  movq $0, (%rsp)\n"
        "  mov %rdi, %r12\n"
        "1:imul %rax, %rax\n"
        "  dec %r12\n"
        "  jnz 1b\n"
        "  add $24, %rsp\n"
        "  pop %r12\n"
        "  ret\n" TABLE(".cfi_endproc")
        ".type kernel, @function\n"
        "kernel:\n" TABLE(".cfi_startproc")
        "  push %rbx\n"
        "  push %rbp\n"
        "  mov %rsp, %rbx\n"
        "  mov %rdi, %rbp\n"
        "  sub $1024, %rsp\n"
        "  and $-512, %rsp\n"
        "  call leaf\n"
        "  mov %rbx, %rsp\n"
        "  pop %rbp\n"
        "  pop %rbx\n"
        "  ret\n" TABLE(".cfi_endproc"));
// clang-format on
void kernel(long rounds);

/* Leaves its return addresses all over the stack. */
KEEP void decoy(int depth) {
  if (depth > 0) decoy(depth - 1);
  NO_TAIL_CALL();
}

KEEP void outer(void) {
  for (const double end = cpu_now() + 0.25; cpu_now() < end;) {
    decoy(100);
    kernel(1000000);
  }
}

int main(void) {
  outer();
  NO_TAIL_CALL();
}
