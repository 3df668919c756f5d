#include_next <signal.h>

/* As it does itself since glibc 2.34. */
#include <unistd.h>
