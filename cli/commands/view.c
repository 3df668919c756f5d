/* corering view: serves a trace's timeline and metrics. */
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <signal.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/command.h"
#include "viewer/routes.h"

#define DEFAULT_HOST "127.0.0.1"
#define TOKEN_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-._~+/="

enum { TOKEN_RANDOM_BYTES = 16, MIN_TOKEN_LENGTH = 16, MAX_TOKEN_LENGTH = 256 };

static struct {
    const char *listen;
    const char *token_file;
    char *host;
    const char *port;
    GStrvBuilder *host_names;
} settings = {.listen = DEFAULT_HOST ":0"};

static char *new_token(void)
{
    unsigned char bytes[TOKEN_RANDOM_BYTES];

    if (getentropy(bytes, sizeof(bytes)) != 0) {
        command_warn("cannot make a token: %s", g_strerror(errno));
        return NULL;
    }

    GString *token = g_string_new(NULL);
    for (size_t i = 0; i < sizeof(bytes); i++)
        g_string_append_printf(token, "%02x", bytes[i]);
    return g_string_free(token, FALSE);
}

static char *create_token_file(const char *path, int fd)
{
    char *token = new_token();

    if (token && dprintf(fd, "%s\n", token) < 0) {
        command_warn("cannot write %s: %s", path, g_strerror(errno));
        g_clear_pointer(&token, g_free);
    }
    if (!token)
        unlink(path);
    return token;
}

static char *read_token_file(const char *path, int fd)
{
    char text[2 * MAX_TOKEN_LENGTH] = "";
    struct stat status;
    ssize_t size = read(fd, text, sizeof(text) - 1);

    if (size < 0 || fstat(fd, &status) != 0) {
        command_warn("cannot read %s: %s", path, g_strerror(errno));
        return NULL;
    }
    if (status.st_mode & S_IROTH)
        command_warn("every user can read the token in %s; chmod 600 would keep it secret", path);

    bool has_zero = strlen(text) != (size_t)size;
    char *token = g_strstrip(text + (g_str_has_prefix(text, "\xef\xbb\xbf") ? 3 : 0));
    size_t length = strspn(token, TOKEN_CHARACTERS);
    if (has_zero || token[length] || length < MIN_TOKEN_LENGTH || length > MAX_TOKEN_LENGTH) {
        command_warn("%s must hold one token of %d to %d letters, digits or -._~+/= "
                     "(remove the file to get a new one)",
                     path, MIN_TOKEN_LENGTH, MAX_TOKEN_LENGTH);
        return NULL;
    }
    return g_strdup(token);
}

static char *token_from_file(const char *path)
{
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool created = fd >= 0;

    if (!created && errno == EEXIST)
        fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        command_warn("cannot open %s: %s", path, g_strerror(errno));
        return NULL;
    }

    char *token = (created ? create_token_file : read_token_file)(path, fd);
    close(fd);
    return token;
}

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
        settings.token_file ? token_from_file(settings.token_file) : new_token();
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
