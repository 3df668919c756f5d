/*
 * syscall() sends rseq to area.c, and all else on to the next library. It only jumps, since some
 * calls return twice or on another stack. Each adapter has a copy, as of memory_lock.c.
 */
#include "libproducer/syscall.h"

#include <errno.h>

#include "libproducer/adapters/common/loaded.h"
#include "libproducer/area.h"

#define TEXT_OF(token) #token
#define TEXT(macro) TEXT_OF(macro)
#define FUNCTION(name, code)                                                                       \
    ".balign 16\n.globl " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n" code     \
    ".cfi_endproc\n.size " name ", . - " name "\n"

__attribute__((used, visibility("hidden"))) void *_Atomic syscall_next;

/*
 * The first call may come from a constructor or an allocator that starts before us, so dlsym()
 * won't do. The loader searches objects in the order in which it lists them. Behind libc, as after
 * dlopen(), the program's calls pass us by, and there is no next.
 */
__attribute__((used, visibility("hidden"))) void *syscall_find_next(void);
void *syscall_find_next(void)
{
    if (!loaded_is_relocated())
        return (void *)syscall_directly;

    const struct link_map *object = _r_debug.r_map;
    void *next = NULL;

    while (object && !loaded_is_own(object) && !loaded_symbol(object, "gnu_get_libc_version", NULL))
        object = object->l_next;
    if (object && loaded_is_own(object))
        next = loaded_address(loaded_defining(object->l_next, "syscall", NULL), "syscall", NULL);
    if (!next)
        next = (void *)syscall_directly;
    syscall_next = next;
    return next;
}

__attribute__((used, visibility("hidden"))) long syscall_fail(long result);
long syscall_fail(long result)
{
    errno = (int)-result;
    return -1;
}

/* clang-format off */
#if defined(__x86_64__)
#define LANDING ".byte 0xf3, 0x0f, 0x1e, 0xfa\n" /* endbr64 */
#define PUSH(name) "push %" #name "\n.cfi_adjust_cfa_offset 8\n"
#define POP(name) "pop %" #name "\n.cfi_adjust_cfa_offset -8\n"
#define DISPATCH                                                                                   \
    "cmp $" TEXT(SYS_rseq) ", %edi\n"                                                              \
    "je corering_rseq@PLT\n"                                                                       \
    "mov syscall_next(%rip), %r11\n"                                                               \
    "test %r11, %r11\n"                                                                            \
    "jnz 1f\n"                                                                                     \
    PUSH(rax) PUSH(rdi) PUSH(rsi) PUSH(rdx) PUSH(rcx) PUSH(r8) PUSH(r9)                            \
    "call syscall_find_next\n"                                                                     \
    "mov %rax, %r11\n"                                                                             \
    POP(r9) POP(r8) POP(rcx) POP(rdx) POP(rsi) POP(rdi) POP(rax)                                   \
    "1: jmp *%r11\n"
#define ENTER_KERNEL                                                                               \
    "mov %rdi, %rax\nmov %rsi, %rdi\nmov %rdx, %rsi\nmov %rcx, %rdx\n"                             \
    "mov %r8, %r10\nmov %r9, %r8\nmov 8(%rsp), %r9\n"                                              \
    "syscall\n"                                                                                    \
    "mov %rax, %rdi\n"                                                                             \
    "cmp $-4095, %rax\n"                                                                           \
    "jae syscall_fail\n"                                                                           \
    "ret\n"
#elif defined(__aarch64__)
#define LANDING "hint 34\n" /* bti c */
#define DISPATCH                                                                                   \
    "cmp w0, #" TEXT(SYS_rseq) "\n"                                                                \
    "b.ne 1f\n"                                                                                    \
    "b corering_rseq\n"                                                                            \
    "1: adrp x16, syscall_next\n"                                                                  \
    "ldr x16, [x16, :lo12:syscall_next]\n"                                                         \
    "cbnz x16, 2f\n"                                                                               \
    "stp x0, x1, [sp, #-64]!\n.cfi_adjust_cfa_offset 64\n"                                         \
    "stp x2, x3, [sp, #16]\nstp x4, x5, [sp, #32]\nstp x6, x30, [sp, #48]\n"                       \
    ".cfi_rel_offset x30, 56\n"                                                                    \
    "bl syscall_find_next\n"                                                                       \
    "mov x16, x0\n"                                                                                \
    "ldp x2, x3, [sp, #16]\nldp x4, x5, [sp, #32]\nldp x6, x30, [sp, #48]\n"                       \
    "ldp x0, x1, [sp], #64\n.cfi_adjust_cfa_offset -64\n.cfi_restore x30\n"                        \
    "2: br x16\n"
#define ENTER_KERNEL                                                                               \
    "mov w8, w0\nmov x0, x1\nmov x1, x2\nmov x2, x3\nmov x3, x4\nmov x4, x5\nmov x5, x6\n"         \
    "svc 0\n"                                                                                      \
    "cmn x0, #4095\n"                                                                              \
    "b.cs 1f\n"                                                                                    \
    "ret\n"                                                                                        \
    "1: b syscall_fail\n"
#endif

__asm__(".pushsection .text\n"
        ".hidden syscall_directly\n"
        FUNCTION("syscall", LANDING DISPATCH)
        FUNCTION("syscall_directly", LANDING ENTER_KERNEL)
        ".popsection\n");
/* clang-format on */

__attribute__((constructor(101))) static void take_place(void)
{
    if (syscall_find_next() != (void *)syscall_directly)
        corering_sees_rseq();
}
