/* Survives a crash while an object file is read: SIGBUS if it shrinks, SIGSEGV if it is damaged. */
#ifndef SYMBOLS_GUARD_H
#define SYMBOLS_GUARD_H

#include <stdbool.h>

/*
 * Returns false if `work` crashed; what it was changing must then be neither used nor freed. One
 * thread alone may call this. A crash anywhere else ends the process as usual.
 */
bool guard_run(void (*work)(void *), void *argument);

#endif
