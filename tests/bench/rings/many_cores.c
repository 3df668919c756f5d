/* Preloaded into collectord, so that it lays out its segment as on a host with 256 cores. */
#include <dlfcn.h>
#include <unistd.h>

#include "tests/bench/rings/workload.h"

long sysconf(int name)
{
    long (*next)(int) = (long (*)(int))dlsym(RTLD_NEXT, "sysconf");

    return name == _SC_NPROCESSORS_CONF ? WORKLOAD_THREADS : next(name);
}
