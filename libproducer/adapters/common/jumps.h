#ifndef ADAPTERS_COMMON_JUMPS_H
#define ADAPTERS_COMMON_JUMPS_H

#include <stdint.h>

/* An adapter may define this. It is told of each longjmp(), with the stack pointer to come. */
void adapter_jump(uintptr_t sp) __attribute__((weak, visibility("hidden")));

/* One adapter may define this for all. It ends its spans that lie inside the wrapped call at
 * `frame`, which a jump is about to abandon. */
void corering_adapter_return_to(uintptr_t frame) __attribute__((weak, visibility("default")));

#endif
