#include "viewer/server.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#define BEARER "Bearer "

enum { LEAST_COMPRESSED = 4096 };

static int listen_at(const struct addrinfo *address)
{
    int fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

    if (fd >= 0 && (setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
                    bind(fd, address->ai_addr, address->ai_addrlen) != 0 ||
                    listen(fd, SERVER_MAX_CONNECTIONS) != 0)) {
        close(fd);
        return -1;
    }
    return fd;
}

static char *authority_of(int fd)
{
    struct sockaddr_storage address;
    socklen_t length = sizeof(address);
    char host[NI_MAXHOST] = "", port[NI_MAXSERV] = "";

    if (getsockname(fd, (struct sockaddr *)&address, &length) == 0)
        getnameinfo((struct sockaddr *)&address, length, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV);
    if (strcmp(host, "0.0.0.0") == 0 || strcmp(host, "::") == 0)
        return g_strdup_printf("%s:%s", g_get_host_name(), port);
    return g_strdup_printf(strchr(host, ':') ? "[%s]:%s" : "%s:%s", host, port);
}

char *server_listen(const char *host, const char *port, struct server_options *options,
                    char error[TRACE_ERROR_SIZE])
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *addresses;
    int failure = getaddrinfo(host, port, &hints, &addresses), fd = -1;

    if (failure) {
        trace_fail(error, "%s", gai_strerror(failure));
        return NULL;
    }
    for (const struct addrinfo *address = addresses; address && fd < 0; address = address->ai_next)
        fd = listen_at(address);
    if (fd < 0)
        trace_fail(error, "%s", g_strerror(errno));
    freeaddrinfo(addresses);
    options->socket = fd;
    return fd < 0 ? NULL : authority_of(fd);
}

struct reply server_refusal(unsigned status, const char *format, ...)
{
    struct reply reply = {status, "text/plain; charset=utf-8", g_string_new(NULL)};
    va_list arguments;

    va_start(arguments, format);
    g_string_append_vprintf(reply.body, format, arguments);
    va_end(arguments);
    g_string_append_c(reply.body, '\n');
    return reply;
}

bool server_client_left(struct MHD_Connection *request)
{
    struct pollfd client = {
        .fd = MHD_get_connection_info(request, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .events = POLLRDHUP,
    };

    return poll(&client, 1, 0) > 0;
}

static const char *header(struct MHD_Connection *request, const char *name)
{
    const char *value = MHD_lookup_connection_value(request, MHD_HEADER_KIND, name);

    return value ? value : "";
}

/* Against DNS rebinding, which needs a name. Any port will do: tunnels change it. */
static bool is_own_host(const struct server_options *options, const char *authority)
{
    const bool is_bracketed = *authority == '[';
    g_autofree char *host = g_strndup(authority + is_bracketed,
                                      strcspn(authority + is_bracketed, is_bracketed ? "]" : ":"));
    const char *port = authority + is_bracketed + strlen(host);

    if (is_bracketed && *port++ != ']')
        return false;
    if (*port && (*port != ':' || port[1 + strspn(port + 1, G_CSET_DIGITS)]))
        return false;
    for (char *const *name = options->host_names; *name; name++) {
        if (g_ascii_strcasecmp(host, *name) == 0)
            return true;
    }
    return g_hostname_is_ip_address(host);
}

/* The time it takes does not tell how much of the token was right. */
static bool is_token(const char *token, const char *offered, size_t length)
{
    unsigned char difference = 0;

    if (length != strlen(token))
        return false;
    for (size_t i = 0; i < length; i++)
        difference |= token[i] ^ offered[i];
    return difference == 0;
}

/* Returns the path without a token, or NULL if the request has no valid one. */
static const char *admit(const char *token, struct MHD_Connection *request, const char *path)
{
    const char *argument = MHD_lookup_connection_value(request, MHD_GET_ARGUMENT_KIND, "token");
    const char *authorization = header(request, MHD_HTTP_HEADER_AUTHORIZATION);

    if (g_str_has_prefix(path, SERVER_TOKEN_PREFIX)) {
        const char *offered = path + strlen(SERVER_TOKEN_PREFIX);
        size_t length = strnlen(offered, strlen(token));

        return is_token(token, offered, length) && offered[length] == '/' ? offered + length : NULL;
    }
    if (g_ascii_strncasecmp(authorization, BEARER, strlen(BEARER)) == 0)
        argument = authorization + strlen(BEARER);
    return argument && is_token(token, argument, strlen(argument)) ? path : NULL;
}

static struct reply answer(const struct server_options *options, struct MHD_Connection *request,
                           const char *path, const char *method)
{
    if (!is_own_host(options, header(request, MHD_HTTP_HEADER_HOST)))
        return server_refusal(MHD_HTTP_FORBIDDEN,
                              "The Host header names another server. See --allow-host.");

    const char *rest = admit(options->token, request, path);
    if (!rest)
        return server_refusal(MHD_HTTP_UNAUTHORIZED,
                              "The token is missing or wrong. Use the URL that was printed.");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return server_refusal(MHD_HTTP_METHOD_NOT_ALLOWED, "Only GET and HEAD are served.");
    return options->handle(options->context, request, rest, rest != path);
}

static bool compress(GString **body)
{
    size_t capacity = ZSTD_compressBound((*body)->len);
    GString *packed = g_string_sized_new(capacity);
    size_t size = ZSTD_compress(packed->str, capacity, (*body)->str, (*body)->len, 1);

    g_string_free(ZSTD_isError(size) ? packed : *body, TRUE);
    if (!ZSTD_isError(size))
        *body = g_string_set_size(packed, size);
    return !ZSTD_isError(size);
}

static enum MHD_Result send_reply(struct MHD_Connection *request, struct reply reply)
{
    bool compressed = reply.body->len >= LEAST_COMPRESSED &&
                      strstr(header(request, MHD_HTTP_HEADER_ACCEPT_ENCODING), "zstd") &&
                      compress(&reply.body);
    size_t size = reply.body->len;
    struct MHD_Response *response = MHD_create_response_from_buffer(
        size, g_string_free(reply.body, FALSE), MHD_RESPMEM_MUST_FREE);
    const char *const headers[][2] = {
        {"Content-Type", reply.type},
        {"Content-Encoding", compressed ? "zstd" : NULL},
        {"WWW-Authenticate", reply.status == MHD_HTTP_UNAUTHORIZED ? "Bearer" : NULL},
        {"Allow", reply.status == MHD_HTTP_METHOD_NOT_ALLOWED ? "GET, HEAD" : NULL},
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", "default-src 'self'; base-uri 'none'; frame-ancestors 'none'"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
    };

    if (!response)
        return MHD_NO;
    for (size_t i = 0; i < G_N_ELEMENTS(headers); i++) {
        if (headers[i][1])
            MHD_add_response_header(response, headers[i][0], headers[i][1]);
    }

    enum MHD_Result result = MHD_queue_response(request, reply.status, response);
    MHD_destroy_response(response);
    return result;
}

static bool has_body(struct MHD_Connection *request)
{
    return *header(request, MHD_HTTP_HEADER_TRANSFER_ENCODING) ||
           g_ascii_strtoull(header(request, MHD_HTTP_HEADER_CONTENT_LENGTH), NULL, 10) > 0;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *request, const char *path,
                                  const char *method, G_GNUC_UNUSED const char *version,
                                  G_GNUC_UNUSED const char *upload,
                                  G_GNUC_UNUSED size_t *upload_size, void **state)
{
    /* A reply at the first call closes the connection, which is right only to shun a body. */
    if (!*state && !has_body(request)) {
        *state = context;
        return MHD_YES;
    }
    return send_reply(request, answer(context, request, path, method));
}

struct MHD_Daemon *server_start(const struct server_options *options)
{
    /* clang-format off */
    return MHD_start_daemon(
        MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC,
        0, NULL, NULL, on_request, (void *)options,
        MHD_OPTION_LISTEN_SOCKET, options->socket,
        MHD_OPTION_CONNECTION_LIMIT, (unsigned)SERVER_MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_MEMORY_LIMIT, (size_t)SERVER_MAX_REQUEST_BYTES,
        MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)SERVER_IDLE_SECONDS,
        MHD_OPTION_END);
    /* clang-format on */
}
