/* PAPI counters, and the kind of record that carries them. */
#ifndef LIBPRODUCER_COUNTERS_H
#define LIBPRODUCER_COUNTERS_H

#include <corering.h>

/* Adapters record nothing while this is above 0, so PAPI's own calls are not the program's. */
extern __thread volatile unsigned corering_adapter_busy
    __attribute__((visibility("default"), tls_model("initial-exec")));

/* Before a span with readings begins: starts the counters, or moves to the next set, if that is
 * due. An adapter puts it off by being busy. */
void counters_prepare_span(void);

/* Records a reading for a span whose name is SHM_NAME_COUNTED: after its begin, before its end. */
void counters_read_at_span(cr_name name, int is_begin);

#endif
