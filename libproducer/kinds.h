/* Kinds of record defined at run time. */
#ifndef LIBPRODUCER_KINDS_H
#define LIBPRODUCER_KINDS_H

#include <corering.h>

#include "shm-layout/kinds.h"

/* `head` is the kind's name and any fixed fields. A fault is reported, and gives `shape` itself.
 * The session must be attached. */
cr_kind kind_define(enum shm_kind shape, const char *head, const char *fields);

#endif
