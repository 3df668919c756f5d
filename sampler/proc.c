#include "sampler/proc.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sampler/clock.h"
#include "shm-layout/launcher.h"

enum { PATH_SIZE = 64, MAX_COMMAND_BYTES = 1024 };

static const char *path_of(char path[PATH_SIZE], int pid, int tid, const char *file)
{
    snprintf(path, PATH_SIZE, "/proc/%d/task/%d/%s", pid, tid, file);
    return path;
}

/* Reads the start of a file as a string, and returns its length. */
static size_t read_start(int pid, int tid, const char *file, char *text, size_t capacity)
{
    char path[PATH_SIZE];
    const int fd = open(path_of(path, pid, tid, file), O_RDONLY | O_CLOEXEC);
    const ssize_t size = fd < 0 ? 0 : read(fd, text, capacity - 1);

    if (fd >= 0)
        close(fd);
    text[MAX(size, 0)] = '\0';
    return MAX(size, 0);
}

static char *read_whole(int pid, int tid, const char *file, size_t *size)
{
    char path[PATH_SIZE], *text;

    return g_file_get_contents(path_of(path, pid, tid, file), &text, size, NULL) ? text : NULL;
}

uint64_t proc_ticks_to_ns(uint64_t ticks)
{
    return ticks * (SECOND / sysconf(_SC_CLK_TCK));
}

bool proc_read_thread(int pid, int tid, struct proc_thread *thread)
{
    enum { PARENT = 4, FLAGS = 9, MINOR = 10, MAJOR = 12, KERNEL = 15, START = 22, RESIDENT = 24 };
    enum { PF_EXITING = 4 };
    uint64_t fields[RESIDENT + 1];
    char text[1024];

    read_start(pid, tid, "stat", text, sizeof text);
    char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || strlen(at) < 4)
        return false;
    *thread = (struct proc_thread){.state = at[2]};
    *at = '\0';
    g_strlcpy(thread->name, name + 1, sizeof thread->name);
    at += 3;
    for (int i = PARENT; i <= RESIDENT; i++)
        fields[i] = strtoull(at, &at, 10);
    thread->is_exiting = fields[FLAGS] & PF_EXITING;
    thread->parent = (int)fields[PARENT];
    thread->start_ticks = fields[START];
    thread->totals =
        (struct sink_totals){.kernel_ns = proc_ticks_to_ns(fields[KERNEL]),
                             .minor_faults = fields[MINOR],
                             .major_faults = fields[MAJOR],
                             .resident_bytes = fields[RESIDENT] * sysconf(_SC_PAGESIZE)};
    return true;
}

bool proc_read_schedule(int pid, int tid, struct sink_totals *totals)
{
    char text[96];

    read_start(pid, tid, "schedstat", text, sizeof text);
    return sscanf(text, "%" SCNu64 " %" SCNu64, &totals->running_ns, &totals->waiting_ns) == 2;
}

int64_t proc_status(int pid, int tid, const char *key)
{
    g_autofree char *text = read_whole(pid, tid, "status", NULL);
    g_autofree char *heading = g_strdup_printf("\n%s:\t", key);
    char *line = text ? strstr(text, heading) : NULL;

    if (!line)
        return -1;
    *strchrnul(line + 1, '\n') = '\0';
    return strtoll(strrchr(line, '\t'), NULL, 10);
}

uint64_t proc_pid_namespace(int pid)
{
    char path[PATH_SIZE];
    struct stat status;

    return stat(path_of(path, pid, pid, "ns/pid"), &status) == 0 ? status.st_ino : 0;
}

char *proc_command(int pid)
{
    char text[MAX_COMMAND_BYTES + 1];
    const size_t size = read_start(pid, pid, "cmdline", text, sizeof text);

    for (size_t i = 0; i < size; i++)
        if (!text[i])
            text[i] = ' ';
    return size ? g_strchomp(g_strdup(text)) : NULL;
}

static const char *variable_in(const char *name, void *environment)
{
    const GString *all = environment;
    const size_t length = strlen(name);

    for (const char *at = all->str; at < all->str + all->len; at += strlen(at) + 1)
        if (strncmp(at, name, length) == 0 && at[length] == '=')
            return at + length + 1;
    return NULL;
}

void proc_read_rank(int pid, int *rank)
{
    size_t size;
    g_autofree char *environment = read_whole(pid, pid, "environ", &size);

    if (environment && size)
        *rank = launcher_rank_in(variable_in, &(GString){.str = environment, .len = size});
}

GArray *proc_threads(int pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    GArray *tids = g_array_new(false, false, sizeof(int));

    for (const char *name; folder && (name = g_dir_read_name(folder));)
        g_array_append_vals(tids, &(int){(int)strtol(name, NULL, 10)}, 1);
    return tids;
}

GArray *proc_children(int pid, int tid)
{
    g_autofree char *text = read_whole(pid, tid, "children", NULL);
    GArray *pids = g_array_new(false, false, sizeof(int));
    int child;

    for (char *at = text; at && (child = (int)strtol(at, &at, 10)) > 0;)
        g_array_append_val(pids, child);
    return pids;
}
