/* `export --to parquet`. pyarrow writes the files, so the Python package does the work. */
#ifndef CLI_PARQUET_H
#define CLI_PARQUET_H

#include "export/export.h"
#include "libtrace/include/error.h"

/* In place of export_write(). It passes the package's warnings on, and notes any damage. */
bool parquet_write(const struct export_request *request, struct output *output, bool *damaged,
                   char error[TRACE_ERROR_SIZE]);

#endif
