/* From NVTX's domains, strings and attributes to names and arguments. */
#ifndef ADAPTERS_NVTX_NAMES_H
#define ADAPTERS_NVTX_NAMES_H

#include "libproducer/adapters/common/adapter.h"

/* The types alone. Otherwise the header would make this library a user of NVTX. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

enum payload { PAYLOAD_NONE, PAYLOAD_UINT, PAYLOAD_INT, PAYLOAD_FLOAT };

/* What a mark or range says. */
struct annotation {
    cr_name name;
    uint32_t category;
    enum payload type;
    cr_arg payload;
};

/* Equal texts give the same domain, which lasts as long as the process. */
nvtxDomainHandle_t names_domain(const char *text);

/* "DOMAIN:TEXT", or the text alone in the default domain, which is NULL. */
cr_name names_in(nvtxDomainHandle_t domain, const char *text);
cr_name names_in_wide(nvtxDomainHandle_t domain, const wchar_t *text);

/* A registered string's handle is its cr_name. */
struct annotation names_annotation(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *given);

/* UTF-8, whatever the locale. */
struct narrow {
    char text[CR_MAX_NAME_BYTES + 8];
};

const char *names_narrow(struct narrow *room, const wchar_t *text);

#endif
