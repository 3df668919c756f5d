/* Keeps what dlerror() has to tell the program across an adapter's own use of the loader. */
#ifndef ADAPTERS_COMMON_LOADER_ERROR_H
#define ADAPTERS_COMMON_LOADER_ERROR_H

void *loader_error_set_aside(void);
void loader_error_put_back(void *error);

/* Safe in a signal handler, since it frees nothing. */
void loader_error_put_back_in_haste(void *error);

#endif
