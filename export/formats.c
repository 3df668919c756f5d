#include "export/formats.h"

#define LIST(name) &name##_exporter,

const struct exporter *const export_formats[] = {EACH_FORMAT(LIST) NULL};

#ifndef HAVE_OTF2
const struct exporter otf2_exporter = {
    .name = "otf2", .purpose = "left out of this build", .missing = "libotf2"};
#endif
