/* The formats. To add one, define NAME_exporter in a file of its own, and add a line here. */
#ifndef EXPORT_FORMATS_H
#define EXPORT_FORMATS_H

#include "export/exporter.h"

/* clang-format off */
#define EACH_FORMAT(DO) \
    DO(perfetto) \
    DO(chrome) \
    DO(otf2) \
    DO(ctf) \
    DO(paraver) \
    DO(projections) \
    DO(aftermath) \
    DO(vms) \
    DO(folded) \
    DO(pprof) \
    DO(parquet)
/* clang-format on */

#define DECLARE_FORMAT(name) extern const struct exporter name##_exporter;
EACH_FORMAT(DECLARE_FORMAT)

extern const struct exporter *const export_formats[]; /* Ends with NULL. */

#endif
