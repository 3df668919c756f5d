/*
 * syscall() sends rseq to area.c, and all else on to the next library. It only jumps, since some
 * calls return twice or on another stack. Each adapter has a copy, as of memory_lock.c.
 */
#include "libproducer/syscall.h"

#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <link.h>

#include "libproducer/adapters/common/loader_error.h"
#include "libproducer/area.h"

#define TEXT_OF(token) #token
#define TEXT(macro) TEXT_OF(macro)
#define FUNCTION(name, code)                                                                       \
    ".balign 16\n.globl " name "\n.type " name ", %function\n" name ":\n.cfi_startproc\n" code     \
    ".cfi_endproc\n.size " name ", . - " name "\n"

__attribute__((used, visibility("hidden"))) void *syscall_next;

__attribute__((used, visibility("hidden"))) long syscall_fail(long result);
long syscall_fail(long result)
{
    errno = (int)-result;
    return -1;
}

/* clang-format off */
#if defined(__x86_64__)
#define DISPATCH                                                                                   \
    ".byte 0xf3, 0x0f, 0x1e, 0xfa\n" /* endbr64 */                                                 \
    "cmp $" TEXT(SYS_rseq) ", %edi\n"                                                              \
    "je corering_rseq@PLT\n"                                                                       \
    "mov syscall_next(%rip), %r11\n"                                                               \
    "test %r11, %r11\n"                                                                            \
    "jz syscall_directly\n"                                                                        \
    "jmp *%r11\n"
#define ENTER_KERNEL                                                                               \
    "mov %rdi, %rax\nmov %rsi, %rdi\nmov %rdx, %rsi\nmov %rcx, %rdx\n"                             \
    "mov %r8, %r10\nmov %r9, %r8\nmov 8(%rsp), %r9\n"                                              \
    "syscall\n"                                                                                    \
    "mov %rax, %rdi\n"                                                                             \
    "cmp $-4095, %rax\n"                                                                           \
    "jae syscall_fail\n"                                                                           \
    "ret\n"
#elif defined(__aarch64__)
#define DISPATCH                                                                                   \
    "hint 34\n" /* bti c */                                                                        \
    "cmp w0, #" TEXT(SYS_rseq) "\n"                                                                \
    "b.ne 1f\n"                                                                                    \
    "b corering_rseq\n"                                                                            \
    "1: adrp x16, syscall_next\n"                                                                  \
    "ldr x16, [x16, :lo12:syscall_next]\n"                                                         \
    "cbz x16, 2f\n"                                                                                \
    "br x16\n"                                                                                     \
    "2: b syscall_directly\n"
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
        FUNCTION("syscall", DISPATCH)
        FUNCTION("syscall_directly", ENTER_KERNEL)
        ".popsection\n");
/* clang-format on */

enum first { NEITHER, THIS_COPY, LIBC };

static bool holds(const struct dl_phdr_info *object, uintptr_t address)
{
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++)
        if (part->p_type == PT_LOAD && address - object->dlpi_addr - part->p_vaddr < part->p_memsz)
            return true;
    return false;
}

static int find_first(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size;
    (void)unused;
    return holds(object, (uintptr_t)gnu_get_libc_version) ? LIBC
           : holds(object, (uintptr_t)&syscall_next)      ? THIS_COPY
                                                          : NEITHER;
}

/* The loader searches objects in the order in which it lists them. Behind libc, as after dlopen(),
 * the program's calls pass us by. */
__attribute__((constructor(101))) static void take_place(void)
{
    if (dl_iterate_phdr(find_first, NULL) != THIS_COPY)
        return;

    void *pending = loader_error_set_aside();

    syscall_next = dlsym(RTLD_NEXT, "syscall");
    loader_error_put_back(pending);
    corering_sees_rseq();
}
