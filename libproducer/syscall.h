/* The stand-in for libc's syscall(), through which programs and allocators register rseq areas. */
#ifndef LIBPRODUCER_SYSCALL_H
#define LIBPRODUCER_SYSCALL_H

#include <sys/syscall.h>

/* As syscall(), but past every stand-in. */
__attribute__((visibility("hidden"))) long syscall_directly(long number, ...);

#endif
