#include "cli/run/ancestry.h"

#include <glib.h>
#include <stdlib.h>
#include <string.h>

char *ancestry_file(pid_t pid, const char *name, size_t *size)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text;

    return g_file_get_contents(path, &text, size, NULL) ? text : NULL;
}

pid_t ancestry_parent(pid_t pid)
{
    static const char label[] = "\nPPid:";
    char *status = ancestry_file(pid, "status", NULL);
    const char *line = status ? strstr(status, label) : NULL;
    pid_t parent = line ? (pid_t)strtol(line + strlen(label), NULL, 10) : 0;

    g_free(status);
    return parent;
}
