#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <glib.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/collector.h"
#include "cli/command.h"
#include "cli/session.h"
#include "libtrace/include/text.h"
#include "libtrace/include/units.h"

enum mode { RECOVER, LIST, DISCARD };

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

static int handle(enum mode mode, const char *name, const char *directory)
{
    char path[SHM_PATH_SIZE];

    if (!shm_session_is_valid(name))
        return command_misuse("session \"%s\": expected " SHM_SESSION_RULE, name);
    shm_segment_path(name, path);
    if (access(path, F_OK) != 0) {
        printf("session \"%s\" has left nothing in shared memory\n", name);
        return EXIT_DONE;
    }
    if (mode == RECOVER)
        return collector_run(
            (const char *[]){"--recover", "-s", name, directory ? "-o" : NULL, directory, NULL});
    return mode == LIST ? list_one(name) : discard_one(name);
}

static int handle_all(enum mode mode)
{
    g_auto(GStrv) names = session_list();
    int status = EXIT_DONE, count = 0;

    for (char **name = names; *name; name++) {
        if (!shm_session_is_valid(*name) ||
            (mode != LIST && session_is_locked(*name, SHM_LOCK_COLLECTOR)))
            continue;
        count++;
        status |= handle(mode, *name, NULL);
    }
    if (count == 0)
        puts(mode == LIST ? "no sessions" : "no stale sessions");
    return status;
}

static int run_recover(int argc, char **argv)
{
    static const struct option options[] = {{"session", required_argument, NULL, 's'},
                                            {"output", required_argument, NULL, 'o'},
                                            {"list", no_argument, NULL, 'l'},
                                            {"discard", no_argument, NULL, 'd'},
                                            {0}};
    const char *name = NULL, *directory = NULL;
    enum mode mode = RECOVER;

    for (int option; (option = getopt_long(argc, argv, "s:o:", options, NULL)) != -1;) {
        if (option == 's')
            name = optarg;
        else if (option == 'o')
            directory = optarg;
        else if (option == 'l' || option == 'd')
            mode = option == 'l' ? LIST : DISCARD;
        else
            return command_misuse(NULL);
    }
    if (optind < argc && !directory)
        directory = argv[optind++];
    if (optind < argc)
        return command_misuse("unexpected \"%s\"", argv[optind]);

    g_autofree char *of_trace = directory && !name ? session_name_of_trace(directory) : NULL;
    if (directory && !name && !(name = of_trace))
        return EXIT_FAILED;
    if (!name && mode != LIST)
        name = getenv("CORERING_SESSION");
    return name && *name ? handle(mode, name, directory) : handle_all(mode);
}

COMMAND(.name = "recover", .summary = "Save the events that a dead collector left in the rings",
        .usage = "[-s SESSION] [DIR] [--list | --discard]", .run = run_recover,
        .help = "Moves them into the session's trace, closes it, and removes the segment unless\n"
                "programs are still attached.\n\n"
                "  -s, --session NAME  default: that of DIR, else $CORERING_SESSION, else every\n"
                "                      session of yours that has no collector\n"
                "  -o, --output DIR    the trace folder, if it is not where it was; or just DIR\n"
                "      --list          show the sessions and change nothing\n"
                "      --discard       remove stale segments without saving their events\n")
