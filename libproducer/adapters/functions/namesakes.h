/*
 * The hooks are given a function's address as the dynamic loader binds its name. Where two objects
 * export one name, as plug-ins do, both functions give the address of the first.
 */
#ifndef ADAPTERS_FUNCTIONS_NAMESAKES_H
#define ADAPTERS_FUNCTIONS_NAMESAKES_H

#include <stdbool.h>

/* Whether more than one function may give this address. */
bool namesakes_share(const void *address);

/* The one among them that belongs to the object of `site`. */
const void *namesake_at(const void *address, const void *site);

#endif
