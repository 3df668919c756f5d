/* What `corering view` serves: the page, the data behind it, and the metrics. */
#ifndef CLI_WEB_ROUTES_H
#define CLI_WEB_ROUTES_H

#include "cli/web/server.h"
#include "cli/web/summary.h"

struct routes;

struct routes *routes_new(struct summary *summary, const char *token);
void routes_free(struct routes *routes);

/* For server_options.handle, with a struct routes as its context. */
struct reply routes_handle(void *context, struct MHD_Connection *request, const char *path);

#endif
