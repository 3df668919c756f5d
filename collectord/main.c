#include <fcntl.h>
#include <getopt.h>
#include <stdlib.h>

#include "collectord/life.h"
#include "collectord/say.h"

enum { EXIT_USAGE = 2 };

static const char usage[] =
    "usage: collectord [-c FILE] [-o DIR] [-s SESSION] [--check | --recover]\n";
static const char help[] =
    "\nDrain a session's rings into a trace folder, until SIGTERM or SIGINT\n\n"
    "  -c, --config FILE     settings in YAML; SIGHUP reloads its filters\n"
    "  -o, --output DIR      the trace folder (default: trace)\n"
    "  -s, --session NAME    default: the config's, else $CORERING_SESSION, else default\n"
    "      --check           print the settings in effect, and exit\n"
    "      --recover         write what a dead collector left in the rings, and exit\n"
    "  -h, --help            print this text\n"
    "      --version         print the version\n";

struct arguments {
    const char *config, *output, *session;
    bool check, recover, resume, print_directory;
    int run_fd;
};

/* Returns an exit status, or -1 to go on. */
static int parse(int argc, char **argv, struct arguments *arguments)
{
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"output", required_argument, NULL, 'o'},
        {"session", required_argument, NULL, 's'},
        {"check", no_argument, NULL, 'k'},
        {"recover", no_argument, NULL, 'r'},
        {"for-run", required_argument, NULL, 'f'}, /* These three are private to `corering run`. */
        {"job-resumes", no_argument, NULL, 'j'},
        {"print-directory", no_argument, NULL, 'd'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {0},
    };

    for (int option; (option = getopt_long(argc, argv, "c:o:s:h", options, NULL)) != -1;) {
        switch (option) {
        case 'c':
            arguments->config = optarg;
            break;
        case 'o':
            arguments->output = optarg;
            break;
        case 's':
            arguments->session = optarg;
            break;
        case 'k':
            arguments->check = true;
            break;
        case 'r':
            arguments->recover = true;
            break;
        case 'j':
            arguments->resume = true;
            break;
        case 'd':
            arguments->print_directory = true;
            break;
        case 'f':
            arguments->run_fd = (int)strtol(optarg, NULL, 10);
            break;
        case 'h':
            printf("%s%s", usage, help);
            return EXIT_SUCCESS;
        case 'V':
            puts("collectord " CORERING_VERSION);
            return EXIT_SUCCESS;
        default:
            fputs(usage, stderr);
            return EXIT_USAGE;
        }
    }
    if (optind == argc)
        return -1;
    say("unexpected argument \"%s\"", argv[optind]);
    fputs(usage, stderr);
    return EXIT_USAGE;
}

static bool override(struct config *config, const struct arguments *arguments)
{
    const char *session = arguments->session, *output = arguments->output;

    if (!session && !config->names_session)
        session = getenv("CORERING_SESSION");
    if (session && (*session || arguments->session)) {
        if (!shm_session_is_valid(session))
            return say("session \"%s\": expected " SHM_SESSION_RULE, session);
        strcpy(config->session, session);
    }
    if (output && (!*output || strlen(output) > PATH_MAX / 2))
        return say("-o: expected a path of 1 to %d bytes", PATH_MAX / 2);
    if (output)
        strcpy(config->output.directory, output);
    return true;
}

/* Or the segment could become descriptor 2, and our messages would overwrite it. */
static void occupy_standard_descriptors(void)
{
    for (int fd = 0; fd <= 2; fd++)
        if (fcntl(fd, F_GETFD) < 0 && open("/dev/null", O_RDONLY) < 0)
            return;
}

int main(int argc, char **argv)
{
    static struct config config;
    struct arguments arguments = {.run_fd = -1};
    char error[CONFIG_ERROR_SIZE];
    int status = parse(argc, argv, &arguments);

    if (status >= 0)
        return fflush(stdout) == 0 ? status : EXIT_FAILURE;
    occupy_standard_descriptors();
    if (!config_load(&config, arguments.config, error)) {
        say("%s", error);
        return EXIT_USAGE;
    }
    if (!override(&config, &arguments)) {
        status = EXIT_USAGE;
    } else if (arguments.check) {
        config_print(&config, stdout);
        status = fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    } else if (arguments.print_directory) {
        status = fputs(config.output.directory, stdout) < 0;
    } else if (arguments.recover) {
        status = life_recover(&config, arguments.output && !arguments.resume);
    } else {
        status = life_collect(&config, arguments.config, arguments.run_fd, arguments.resume);
    }
    config_free(&config);
    return status;
}
