#include "libproducer/papi/aside.h"

#include <dlfcn.h>
#include <errno.h>
#include <stddef.h>

/* ThreadSanitizer's, which cannot see the lock that orders PAPI's calls. */
#define ANNOTATION __attribute__((weak, visibility("default"))) void
ANNOTATION AnnotateIgnoreWritesBegin(const char *file, int line);
ANNOTATION AnnotateIgnoreWritesEnd(const char *file, int line);

/* From errno to glibc's note of what dlerror() has to say, which no public call can put back. */
static ptrdiff_t loader_error_distance;

__attribute__((constructor)) static void find_loader_error(void)
{
    char *note = dlvsym(RTLD_DEFAULT, "__libc_dlerror_result", "GLIBC_PRIVATE");

    if (note)
        loader_error_distance = note - (char *)&errno;
    else
        dlerror();
}

static void *exchange_loader_error(void *error)
{
    if (!loader_error_distance)
        return NULL;
    void **note = (void **)((uintptr_t)&errno + loader_error_distance), *before = *note;
    *note = error;
    return before;
}

/* <fenv.h> would need libm. Setting aside also switches traps off. */
#ifdef __x86_64__
static void set_float_state_aside(struct aside *aside)
{
    enum { DEFAULT_MXCSR = 0x1f80 };

    aside->float_control = __builtin_ia32_stmxcsr();
    __builtin_ia32_ldmxcsr(DEFAULT_MXCSR);
}

static void restore_float_state(const struct aside *aside)
{
    __builtin_ia32_ldmxcsr((unsigned)aside->float_control);
}
#else
static void set_float_state_aside(struct aside *aside)
{
    __asm__ volatile("mrs %0, fpcr\nmrs %1, fpsr\nmsr fpcr, xzr"
                     : "=r"(aside->float_control), "=r"(aside->float_status));
}

static void restore_float_state(const struct aside *aside)
{
    __asm__ volatile("msr fpcr, %0\nmsr fpsr, %1"
                     :
                     : "r"(aside->float_control), "r"(aside->float_status));
}
#endif

struct aside aside_begin(void)
{
    struct aside aside = {.loader_error = exchange_loader_error(NULL)};

    set_float_state_aside(&aside);
    /* It covers reads too. */
    if (AnnotateIgnoreWritesBegin)
        AnnotateIgnoreWritesBegin(__FILE__, __LINE__);
    return aside;
}

void aside_end(struct aside aside)
{
    /* The first call hands out an error of PAPI's, and the second frees it. */
    dlerror();
    dlerror();
    exchange_loader_error(aside.loader_error);
    restore_float_state(&aside);
    if (AnnotateIgnoreWritesEnd)
        AnnotateIgnoreWritesEnd(__FILE__, __LINE__);
}
