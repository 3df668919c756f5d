#include_next <unistd.h>

#if !__GLIBC_PREREQ(2, 30) && !defined(gettid)
#include <sys/syscall.h>
#define gettid() ((pid_t)syscall(SYS_gettid))
#endif
