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

uint64_t ancestry_status(pid_t pid, const char *key, unsigned base)
{
    g_autofree char *status = ancestry_file(pid, "status", NULL);
    g_autofree char *heading = g_strdup_printf("\n%s:\t", key);
    char *line = status ? strstr(status, heading) : NULL;

    if (!line)
        return 0;
    *strchrnul(line + 1, '\n') = '\0';
    return g_ascii_strtoull(strrchr(line, '\t'), NULL, base);
}

pid_t ancestry_parent(pid_t pid)
{
    return (pid_t)ancestry_status(pid, "PPid", 10);
}
