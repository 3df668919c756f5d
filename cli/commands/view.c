/* corering view: serves a trace's timeline and metrics. */
#include <malloc.h>
#include <signal.h>

#include "cli/command.h"
#include "cli/token.h"
#include "viewer/routes.h"

#define DEFAULT_HOST "127.0.0.1"

static struct {
    const char *listen;
    const char *token_file;
    char *host;
    const char *port;
    GStrvBuilder *host_names;
} settings = {.listen = DEFAULT_HOST ":0"};

/* HOST:PORT, [ADDRESS]:PORT, :PORT or PORT. */
static bool parse_listen(void)
{
    const char *text = settings.listen, *colon = strrchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;
    bool bracketed = length > 2 && text[0] == '[' && text[length - 1] == ']';

    settings.port = colon ? colon + 1 : text;
    settings.host =
        length ? g_strndup(text + bracketed, length - 2 * bracketed) : g_strdup(DEFAULT_HOST);
    return g_ascii_string_to_unsigned(settings.port, 10, 0, UINT16_MAX, NULL, NULL) &&
           (bracketed || !strchr(settings.host, ':'));
}

static bool allow_host(void *unused, const char *option, const char *name,
                       char error[TRACE_ERROR_SIZE])
{
    (void)unused, (void)option, (void)error;
    settings.host_names = settings.host_names ?: g_strv_builder_new();
    g_strv_builder_add(settings.host_names, name);
    return true;
}

static int serve(struct summary *summary, const char *token, const sigset_t *stop_signals)
{
    g_auto(GStrv) host_names = g_strv_builder_end(settings.host_names);
    struct server_options options = {-1, token, host_names, routes_handle, NULL};
    char error[TRACE_ERROR_SIZE];
    g_autofree char *authority = server_listen(settings.host, settings.port, &options, error);

    if (!authority)
        return command_fail("cannot listen on %s: %s", settings.listen, error);

    struct routes *routes = options.context = routes_new(summary, token);
    struct MHD_Daemon *server = server_start(&options);
    if (server) {
        g_autofree char *escaped = g_uri_escape_string(token, NULL, FALSE);
        int received;

        printf("http://%s/?token=%s\n", authority, escaped);
        fflush(stdout);
        sigwait(stop_signals, &received);
        MHD_stop_daemon(server);
    }
    routes_free(routes);
    return server ? EXIT_DONE : command_fail("cannot start the server");
}

static int view(const char *directory)
{
    g_autofree char *token =
        settings.token_file ? token_from_file(settings.token_file) : token_new();
    char error[TRACE_ERROR_SIZE];
    sigset_t stop_signals;

    if (!token)
        return settings.token_file ? EXIT_USAGE : EXIT_FAILED;

    command_wait_for_trace(directory);
    /* Otherwise each connection's thread would keep the memory of its largest request. */
    mallopt(M_ARENA_MAX, 2);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGINT);
    sigaddset(&stop_signals, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);

    struct summary *summary = summary_start(directory, error);
    if (!summary)
        return command_fail("%s", error);

    int status = serve(summary, token, &stop_signals);
    summary_stop(summary);
    return status;
}

static int run_view(char **operands)
{
    if (!parse_listen())
        return command_misuse("--listen %s: expected HOST:PORT, such as 127.0.0.1:8080",
                              settings.listen);
    settings.host_names = settings.host_names ?: g_strv_builder_new();
    g_strv_builder_add_many(settings.host_names, settings.host, "localhost", g_get_host_name(),
                            NULL);
    return view(operands[0]);
}

static const struct option_row view_options[] = {
    {"listen", 0, "HOST:PORT", .text = &settings.listen,
     .help = "where to listen (default: 127.0.0.1 and a free port)"},
    {"token-file", 0, "FILE", .text = &settings.token_file,
     .help = "keep the token in FILE, which is created if need be"},
    {"allow-host", 0, "NAME", .set = allow_host,
     .help = "also answer to this host name; may be repeated"},
    {0},
};

COMMAND("view", run_view, .summary = "Serve a timeline for the browser, and metrics for Prometheus",
        .operands = ONE_TRACE, .options = view_options)
