#ifndef COLLECTORD_SAY_H
#define COLLECTORD_SAY_H

#include <stdbool.h>

/* One line on stderr. Returns false, for `return say(...)`. */
bool say(const char *format, ...) __attribute__((format(printf, 1, 2)));
void say_text(const char *text);

#endif
