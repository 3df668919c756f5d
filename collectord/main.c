#include <stdlib.h>

#include "cli/options/options.h"
#include "collectord/life.h"
#include "collectord/sampling.h"
#include "collectord/say.h"
#include "collectord/segment/cores.h"
#include "shm-layout/segment.h"

enum { EXIT_USAGE = 2 };

static struct {
    const char *config, *output, *session, *run_fd;
    bool check, recover, resume, print_directory;
} given = {.run_fd = "-1"};

static const struct option_row options[] = {
    {"config", 'c', "FILE", .text = &given.config,
     .help = "settings in YAML; SIGHUP reloads its filters"},
    {"output", 'o', "DIR", .text = &given.output, .help = "the trace folder (default: trace)"},
    {"session", 's', "SESSION", .text = &given.session,
     .help = "default: the config's, else $CORERING_SESSION, else default"},
    {"check", .flag = &given.check, .help = "print the settings in effect, and exit"},
    {"recover", .flag = &given.recover,
     .help = "write what a dead collector left in the rings, and exit"},
    /* Only `corering run` gives these. */
    {"for-run", 0, "FD", .text = &given.run_fd},
    {"job-resumes", .flag = &given.resume},
    {"print-directory", .flag = &given.print_directory},
    {0},
};

static const struct command_line command_line = {
    .name = "collectord",
    .summary = "Drain a session's rings into a trace folder, until SIGTERM or SIGINT",
    .options = options,
};

static bool override(struct config *config)
{
    const char *session = given.session, *output = given.output;

    if (!session && !config->names_session)
        session = getenv("CORERING_SESSION");
    if (session && (*session || given.session)) {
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

void out_of_memory(void)
{
    say("out of memory");
    exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    static struct config config;
    char error[TRACE_ERROR_SIZE], **operands;
    enum options_result result = options_parse(&command_line, argc, argv, &operands, error);
    int status;

    if (result == OPTIONS_ANSWERED)
        return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    if (result == OPTIONS_WRONG) {
        if (*error)
            say("%s", error);
        options_print_usage(&command_line, stderr);
        return EXIT_USAGE;
    }
    shm_occupy_standard_descriptors();
    if (!config_load(&config, given.config, say_text, error)) {
        say("%s", error);
        return EXIT_USAGE;
    }
    if (!override(&config)) {
        status = EXIT_USAGE;
    } else if (given.check) {
        config_print(&config, stdout);
        status = fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
    } else if (given.print_directory) {
        status = fputs(config.output.directory, stdout) < 0;
    } else if (given.recover) {
        cores_confine(&config);
        status = life_recover(&config, given.output && !given.resume);
    } else {
        cores_confine(&config);
        status =
            life_collect(&config, given.config, (int)strtol(given.run_fd, NULL, 10), given.resume);
    }
    sampling_wait_for_exit();
    config_free(&config);
    return status;
}
