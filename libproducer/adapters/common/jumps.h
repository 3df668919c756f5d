#ifndef ADAPTERS_COMMON_JUMPS_H
#define ADAPTERS_COMMON_JUMPS_H

#include <stdint.h>

/* An adapter may define this. It is told of each longjmp(), with the stack pointer to come. */
void adapter_jump(uintptr_t sp) __attribute__((weak, visibility("hidden")));

#endif
