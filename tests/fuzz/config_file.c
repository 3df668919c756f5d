/* A whole file, as YAML and as a TAU selection. A config that loads must print to its own equal. */
#include <assert.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "collectord/config/tau.h"
#include "tests/fuzz/target.h"

static struct config config;
static char error[TRACE_ERROR_SIZE];

/* Returns the settings as printed, or NULL if they are refused. */
static char *load_and_print(const void *data, size_t size)
{
    char path[32], *printed = NULL;
    int fd = memfd_create("config", 0);

    assert(write(fd, data, size) == (ssize_t)size);
    snprintf(path, sizeof path, "/dev/fd/%d", fd);
    if (config_load(&config, path, NULL, error)) {
        FILE *out = open_memstream(&printed, &size);

        config_print(&config, out);
        fclose(out);
        config_free(&config);
    }
    close(fd);
    return printed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct config_file selection = {"fuzz", error, calloc(1, size + 1), size, NULL};

    assert(selection.text);
    memcpy(selection.text, data, size);
    config_tau_parse(&selection, &config);
    config_free(&config);
    free(selection.text);

    /* It would open whatever path the fuzzer makes up. */
    for (size_t i = 0; i + 5 <= size; i++)
        if (strncasecmp((const char *)data + i, "selec", 5) == 0)
            return 0;
    char *printed = load_and_print(data, size);
    if (printed) {
        char *again = load_and_print(printed, strlen(printed));

        assert(again && strcmp(printed, again) == 0);
        free(again);
    } else {
        assert(strncmp(error, "/dev/fd/", strlen("/dev/fd/")) == 0 && !strchr(error, '\n'));
    }
    free(printed);
    return 0;
}
