/* What `corering view` serves: the page, the data behind it, and the metrics. */
#ifndef VIEWER_ROUTES_H
#define VIEWER_ROUTES_H

#include "viewer/server.h"
#include "viewer/summary.h"

struct routes;

struct routes *routes_new(struct summary *summary, const char *token);
void routes_free(struct routes *routes);

/* For server_options.handle, with a struct routes as its context. */
struct reply routes_handle(void *context, struct MHD_Connection *request, const char *path,
                           bool had_token_prefix);

#endif
