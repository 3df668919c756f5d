/* Puts off the signals that would end a command, so that it can first remove unfinished files. */
#ifndef CLI_INTERRUPTION_H
#define CLI_INTERRUPTION_H

#include <stdatomic.h>

/* Returns the flag that such a signal sets. Signals that are ignored stay so. */
const atomic_bool *interruption_catch(void);

/* The exit status that ends the command by the signal that came, or 0 if none did. */
int interruption_status(void);

#endif
