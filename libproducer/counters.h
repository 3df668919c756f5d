/* PAPI counters, and the kind of record that carries them. */
#ifndef LIBPRODUCER_COUNTERS_H
#define LIBPRODUCER_COUNTERS_H

#include <corering.h>

/* Records a reading for a span whose name is SHM_NAME_COUNTED: after its begin, before its end. */
void counters_read_at_span(cr_name name, int is_begin);

#endif
