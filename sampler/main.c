/* corering-sampler DIR COMMAND...: samples a command into a trace folder. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "sampler/recording.h"

static void say(const char *text)
{
    fprintf(stderr, "corering-sampler: %s\n", text);
}

static _Noreturn void fail(const char *text)
{
    say(text);
    exit(EXIT_FAILURE);
}

void out_of_memory(void)
{
    fail("out of memory");
}

int main(int argc, char **argv)
{
    static struct stream_settings output = {.flush_interval_ns = 200000000, .rotate_size = 1 << 30};
    const struct sampler_settings settings = SAMPLER_DEFAULTS;
    char error[TRACE_ERROR_SIZE], go;
    struct sampler *sampler;
    int gate[2], status;

    if (argc < 3 || pipe(gate) != 0)
        fail("usage: corering-sampler DIR COMMAND...");
    snprintf(output.directory, sizeof output.directory, "%s", argv[1]);
    const pid_t child = fork();
    if (child == 0) {
        close(gate[1]);
        if (read(gate[0], &go, 1) == 1)
            execvp(argv[2], argv + 2);
        _exit(127);
    }
    const int place = place_make(output.directory, RECORDING_SUFFIX, error);
    struct recording *recording =
        place < 0 ? NULL : recording_open(place, &output, "", settings.hertz, say, error);
    if (!recording || sampler_open(&sampler, &settings, recording_sink(recording), error) ||
        sampler_add(sampler, child, SAMPLER_AT_EXEC, error) || write(gate[1], "", 1) != 1)
        fail(error);
    do {
        usleep(1000 * sampler_step(sampler));
        recording_tend(recording, false);
    } while (!sampler_is_idle(sampler));
    sampler_close(sampler);
    const bool is_written = recording_finish(recording);
    recording_free(recording);
    return waitpid(child, &status, 0) != child || status || !is_written;
}
