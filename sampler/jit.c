#include "sampler/jit.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "sampler/clock.h"
#include "sampler/proc.h"

enum { MAX_FUNCTIONS = 1 << 18, MAX_LINE_BYTES = 900 };

struct jit_function {
    struct range_owner owner;
    char name[];
};

static void free_function(struct range_owner *owner)
{
    g_free(owner);
}

/* Anyone can write in /tmp, and an earlier process with this pid may have left its file. */
static FILE *open_map(const char *path, const struct sink_process *process)
{
    const int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    const uint64_t boot = clock_read(CLOCK_REALTIME) - clock_read(CLOCK_BOOTTIME);
    struct stat status;
    FILE *file = NULL;

    if (fd < 0)
        return NULL;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
        (status.st_uid == geteuid() ||
         status.st_uid == proc_status(process->pid, process->pid, "Uid")) &&
        nanoseconds_of(status.st_mtim) + 10 * MILLISECOND >=
            boot + proc_ticks_to_ns(process->start_ticks))
        file = fdopen(fd, "r");
    if (!file)
        close(fd);
    return file;
}

/* "START SIZE NAME", with the numbers in hexadecimal. */
static void add_line(struct jit *jit, char *line)
{
    const uint64_t start = strtoull(line, &line, 16), end = start + strtoull(line, &line, 16);
    const char *name = g_strstrip(line);

    if (end <= start || !*name)
        return;
    if (jit->functions->len >= MAX_FUNCTIONS)
        g_array_set_size(jit->functions, 0);
    struct jit_function *function = g_malloc0(sizeof *function + strlen(name) + 1);
    function->owner.release = free_function;
    memcpy(function->name, name, strlen(name));
    ranges_put(jit->functions, (struct range){start, end, 0, &function->owner});
}

static void read_new_lines(struct jit *jit)
{
    char line[MAX_LINE_BYTES];

    clearerr(jit->file);
    for (long at = ftell(jit->file); fgets(line, sizeof line, jit->file); at = ftell(jit->file)) {
        int last = strchr(line, '\n') ? '\n' : 0;

        while (last != '\n' && last != EOF)
            last = getc(jit->file);
        if (last == EOF) { /* The rest of the line is yet to be written. */
            fseek(jit->file, at, SEEK_SET);
            return;
        }
        add_line(jit, line);
    }
}

static void refresh(struct jit *jit, const struct sink_process *process)
{
    jit->read_at = clock_read(CLOCK_MONOTONIC);
    if (!jit->file) {
        g_autofree char *its =
            g_strdup_printf("/proc/%d/root/tmp/perf-%d.map", process->pid, process->own_pid);
        g_autofree char *ours = g_strdup_printf("/tmp/perf-%d.map", process->pid);

        jit->file = open_map(its, process) ?: open_map(ours, process);
        if (!jit->file)
            return;
        jit->functions = ranges_new();
    }
    read_new_lines(jit);
}

const char *jit_name(struct jit *jit, const struct sink_process *process, uint64_t time,
                     uint64_t address)
{
    if (time >= jit->read_at)
        refresh(jit, process);
    const struct range *range = jit->file ? ranges_find(jit->functions, address) : NULL;
    return range ? ((struct jit_function *)range->owner)->name : NULL;
}

void jit_clear(struct jit *jit)
{
    if (jit->file) {
        fclose(jit->file);
        g_array_unref(jit->functions);
    }
    *jit = (struct jit){0};
}
