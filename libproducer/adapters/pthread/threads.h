/* The life of threads: creation, names and joins. */
#ifndef ADAPTERS_PTHREAD_THREADS_H
#define ADAPTERS_PTHREAD_THREADS_H

/* Only a thread can name itself in the trace. This takes up a name that another one gave it,
 * which libcorering would not notice until the thread exits. */
void threads_adopt_name(void);

#endif
