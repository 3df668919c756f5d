/* An HTTP server that lets through only those who know its token. Handlers run on many threads. */
#ifndef VIEWER_SERVER_H
#define VIEWER_SERVER_H

#include <glib.h>
#include <microhttpd.h>

#include "libtrace/include/error.h"

#define SERVER_MAX_CONNECTIONS 64
#define SERVER_MAX_REQUEST_BYTES (16 << 10)
#define SERVER_IDLE_SECONDS 20

/* A path may start with this and the token, so that a page's relative links carry it. */
#define SERVER_TOKEN_PREFIX "/t/"

struct reply {
    unsigned status;
    const char *type;
    GString *body; /* The server frees it. */
};

struct server_options {
    int socket; /* Listening. The server closes it. */
    const char *token;
    char *const *host_names; /* Allowed in the Host header, besides addresses. NULL ends them. */
    struct reply (*handle)(void *context, struct MHD_Connection *request, const char *path,
                           bool had_token_prefix);
    void *context;
};

/* Sets the socket in `options`, and returns its "HOST:PORT" for a URL, to g_free(). */
char *server_listen(const char *host, const char *port, struct server_options *options,
                    char error[TRACE_ERROR_SIZE]);

/* `options` must outlive the server. Returns NULL on failure; MHD_stop_daemon() ends it. */
struct MHD_Daemon *server_start(const struct server_options *options);

struct reply server_refusal(unsigned status, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Whether the client has hung up, or the server is stopping. */
bool server_client_left(struct MHD_Connection *request);

#endif
