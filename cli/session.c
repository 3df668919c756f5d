#include "cli/session.h"

#include <errno.h>
#include <glib.h>

#include "cli/command.h"
#include "libtrace/format/folder.h"

struct session *session_try_open(const char *name, int *error)
{
    struct session *session = g_aligned_alloc0(1, sizeof *session, _Alignof(struct session));

    session->fd = shm_segment_open(name, 0);
    *error = session->fd < 0 ? session->fd : shm_segment_map(&session->segment, session->fd);
    if (!*error)
        return session;
    session_close(session);
    return NULL;
}

struct session *session_open(const char *name)
{
    int error;
    struct session *session = session_try_open(name, &error);

    if (error == -ENOENT || error == -EAGAIN)
        command_warn("no collector is running for session \"%s\"", name);
    else if (error)
        command_warn("session \"%s\": %s", name,
                     error == -EINVAL    ? "expected " SHM_SESSION_RULE
                     : error == -EACCES  ? "its segment is not private to this user"
                     : error == -EPROTO  ? "its segment is of another version of corering"
                     : error == -EBADMSG ? "its segment is damaged"
                                         : strerror(-error));
    return session;
}

void session_close(struct session *session)
{
    if (!session)
        return;
    shm_segment_unmap(&session->segment);
    if (session->fd >= 0)
        shm_close(session->fd);
    g_aligned_free(session);
}

bool session_is_locked(const char *name, enum shm_lock lock)
{
    int fd = shm_segment_open(name, 0);
    bool locked = fd >= 0 && shm_is_locked_by_others(fd, lock);

    if (fd >= 0)
        shm_close(fd);
    return locked;
}

bool session_has_collector(const struct session *session)
{
    return shm_is_locked_by_others(session->fd, SHM_LOCK_COLLECTOR);
}

unsigned session_count_programs(const struct session *session)
{
    unsigned count = 0;

    for (uint32_t slot = 1; slot < session->segment.process_capacity; slot++)
        count += atomic_load(&session->segment.processes[slot].state) != SHM_FREE &&
                 shm_is_locked_by_others(session->fd, SHM_LOCK_PROCESS + slot);
    return count ? count : shm_is_locked_by_others(session->fd, SHM_LOCK_ATTACHED);
}

char *session_directory(const struct session *session)
{
    return g_strndup(session->segment.header->directory, PATH_MAX - 1);
}

char *session_name_of_trace(const char *directory)
{
    struct trace_reader *reader = command_open_trace(directory, NULL);
    char host[HOST_NAME_MAX + 1], *name = NULL;
    struct trace_summary summary;

    if (!reader)
        return NULL;
    folder_host_name(host);
    trace_summarize(reader, &summary);
    for (uint32_t i = 0; i < summary.stream_count && !name; i++) {
        const struct trace_stream *stream = trace_stream_at(reader, i);

        if (!stream->shares_host && strcmp(stream->host, host) == 0)
            name = g_strdup(stream->session);
    }
    trace_close(reader);
    if (!name)
        command_warn("%s has no stream from this host (%s)", directory, host);
    return name;
}

/* The link in place of a removed segment outlives a collector that is killed. */
static bool leads_somewhere(const char *entry)
{
    g_autofree char *path = g_build_filename(SHM_DIRECTORY, entry, NULL);

    return g_file_test(path, G_FILE_TEST_EXISTS);
}

char **session_list(void)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_autoptr(GDir) directory = g_dir_open(SHM_DIRECTORY, 0, NULL);
    char path[SHM_PATH_SIZE];

    shm_segment_path("", path);
    const char *prefix = strrchr(path, '/') + 1;
    for (const char *entry; directory && (entry = g_dir_read_name(directory));)
        if (g_str_has_prefix(entry, prefix) && leads_somewhere(entry))
            g_strv_builder_add(names, entry + strlen(prefix));
    return g_strv_builder_end(names);
}
