#include_next <sys/syscall.h>

#if !defined(SYS_rseq) && defined(__x86_64__)
#define SYS_rseq 334
#elif !defined(SYS_rseq)
#define SYS_rseq 293
#endif
