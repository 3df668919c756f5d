/* Finds out whether every rank is traced, without a message that an untraced one could see. */
#ifndef MPI_ADAPTER_ROLL_CALL_H
#define MPI_ADAPTER_ROLL_CALL_H

/* Call it straight after MPI_Init. It runs `together` on all ranks of the world, or on none.
 * `together` must not return on rank 0 before every rank has entered it. */
void roll_call(void (*together)(void));

#endif
