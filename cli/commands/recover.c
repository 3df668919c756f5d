#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/collector.h"
#include "cli/command.h"
#include "cli/session.h"
#include "libtrace/include/text.h"
#include "libtrace/include/units.h"

static struct {
    const char *session, *directory;
    bool list, discard;
} given;

static int list_one(const char *name)
{
    struct session *session = session_open(name);
    uint64_t waiting = 0;

    if (!session)
        return EXIT_DONE;
    for (uint32_t i = 0; i < session->segment.ring_count; i++) {
        const struct shm_ring *ring = session->segment.rings[i].ring;

        waiting += atomic_load(&ring->write_pos) - atomic_load(&ring->read_pos);
    }
    g_autofree char *directory = session_directory(session), *shown = text_for_terminal(directory);
    printf("%s: %s, %u programs, %s in its rings, trace %s\n", name,
           session_has_collector(session) ? "collector running" : "stale",
           session_count_programs(session), units_size(waiting).text, shown);
    session_close(session);
    return EXIT_DONE;
}

static int discard_one(const char *name)
{
    char path[SHM_PATH_SIZE];
    struct stat status;
    /* While we hold the collector's lock, the name cannot pass to a new segment. */
    int fd = shm_segment_open(name, 0);
    bool is_in_use =
        fd >= 0 && (!shm_lock(fd, SHM_LOCK_COLLECTOR, F_WRLCK) || fstat(fd, &status) != 0 ||
                    status.st_nlink == 0 || shm_is_locked_by_others(fd, SHM_LOCK_ATTACHED));

    shm_segment_path(name, path);
    int error = is_in_use || unlink(path) == 0 ? 0 : errno;
    if (fd >= 0)
        shm_close(fd);
    if (is_in_use)
        return command_fail("session \"%s\" is still in use", name);
    if (error)
        return command_fail("cannot remove %s: %s", path, strerror(error));
    printf("removed %s\n", path);
    return EXIT_DONE;
}

static int handle(const char *name, const char *directory)
{
    char path[SHM_PATH_SIZE];

    if (!shm_session_is_valid(name))
        return command_misuse("session \"%s\": expected " SHM_SESSION_RULE, name);
    shm_segment_path(name, path);
    if (access(path, F_OK) != 0) {
        printf("session \"%s\" has left nothing in shared memory\n", name);
        return EXIT_DONE;
    }
    if (!given.list && !given.discard)
        return collector_run(
            (const char *[]){"--recover", "-s", name, directory ? "-o" : NULL, directory, NULL});
    return given.list ? list_one(name) : discard_one(name);
}

static int handle_all(void)
{
    g_auto(GStrv) names = session_list();
    int status = EXIT_DONE, count = 0;

    for (char **name = names; *name; name++) {
        if (!shm_session_is_valid(*name) ||
            (!given.list && session_is_locked(*name, SHM_LOCK_COLLECTOR)))
            continue;
        count++;
        status |= handle(*name, NULL);
    }
    if (count == 0)
        puts(given.list ? "no sessions" : "no stale sessions");
    return status;
}

static int run_recover(char **operands)
{
    const char *name = given.session, *directory = given.directory;

    if (*operands && !directory)
        directory = *operands++;
    if (*operands)
        return command_misuse("unexpected \"%s\"", *operands);
    if (given.list && given.discard)
        return command_misuse("give --list or --discard, not both");

    g_autofree char *of_trace = directory && !name ? session_name_of_trace(directory) : NULL;
    if (directory && !name && !(name = of_trace))
        return EXIT_FAILED;
    if (!name && !given.list)
        name = getenv("CORERING_SESSION");
    return name && *name ? handle(name, directory) : handle_all();
}

static const struct option_row options[] = {
    {"session", 's', "SESSION", .text = &given.session,
     .help = "default: that of DIR, else $CORERING_SESSION, else every session of yours that has "
             "no collector"},
    {"output", 'o', "DIR", .text = &given.directory,
     .help = "the trace folder, if it is not where it was; DIR alone means the same"},
    {"list", .flag = &given.list, .help = "show the sessions and change nothing"},
    {"discard", .flag = &given.discard,
     .help = "remove stale segments without saving their events"},
    {0},
};

COMMAND("recover", run_recover,
        .summary = "Save the events that a dead collector left in the rings",
        .details = "Moves them into the session's trace, closes it, and removes the segment\n"
                   "unless programs are still attached.\n",
        .operands = "[DIR]", .options = options)
