#include "jumps.h"

#include <corering.h>

/* glibc's description of a thread is longer than this, and has the list within it. */
#define SEARCHED_WORDS 128

void _pthread_cleanup_push(jump_handler *handler, void (*run)(void *), void *argument);
void _pthread_cleanup_pop(jump_handler *handler, int runs);

uintptr_t jumps_distance;

static __thread jump_handler *unheeded __attribute__((tls_model("initial-exec")));

/* The head is the word that follows a push and then a pop. */
__attribute__((constructor)) static void find_list(void)
{
    jump_handler *volatile *words = (jump_handler *volatile *)pthread_self();
    /* Volatile, or GCC subtracts a TLS offset in a way that new assemblers refuse. */
    const volatile uintptr_t origin = (uintptr_t)&corering_mpi_thread;
    jump_handler probe;

    for (int i = 0; i < SEARCHED_WORDS; i++) {
        _pthread_cleanup_push(&probe, NULL, NULL);
        jump_handler *pushed = words[i];
        _pthread_cleanup_pop(&probe, 0);
        if (pushed == &probe && words[i] == probe.__prev) {
            jumps_distance = (uintptr_t)&words[i] - origin;
            return;
        }
    }
    jumps_distance = (uintptr_t)&unheeded - origin;
    cr_notice("mpi: with this C library, a longjmp() out of an MPI call leaves its span open");
}
