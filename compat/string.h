#include_next <string.h>

#if !__GLIBC_PREREQ(2, 32) && !defined(strerrordesc_np)
#include <stdio.h>
/* Not strerror(), which takes a lock to translate. */
#define strerrordesc_np(error)                                                                     \
    ((unsigned)(error) < (unsigned)_sys_nerr ? _sys_errlist[error] : NULL)
#endif
