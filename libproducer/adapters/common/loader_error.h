/* Keeps what dlerror() has to tell the program across an adapter's own use of the loader. */
#ifndef ADAPTERS_COMMON_LOADER_ERROR_H
#define ADAPTERS_COMMON_LOADER_ERROR_H

void *loader_error_set_aside(void);
void loader_error_put_back(void *error);

/* Where this thread's is kept, or NULL. */
void **loader_error_place(void);

#endif
