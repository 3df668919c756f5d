#include "collectord/control.h"

#include <errno.h>

#include "collectord/segment/filters.h"
#include "shm-layout/rules.h"
#include "shm-layout/table.h"

/* Too big for the stack. */
static struct shm_rules rules;

/*
 * A span whose name is off will never get its end, so the trace must say so. This is done after a
 * change and again before the next: a begin that was under way during a change comes a moment late.
 */
static void end_spans_switched_off(struct recorder *recorder)
{
    const struct shm_table *names = &recorder->session->segment.names;
    const struct stacks *stacks = &recorder->stream.stacks;
    static bool is_told[FORMAT_MAX_IDS];

    if (!recorder_drain(recorder, 0))
        return;
    memset(is_told, 0, sizeof is_told);
    for (size_t slot = 0; slot < stacks->thread_capacity; slot++)
        for (uint32_t i = 1; i < stacks->threads[slot].count; i++) {
            const struct frame *frame = &stacks->threads[slot].frames[i];

            if (!(frame->flags & FRAME_DOOMED) && !is_told[frame->name] &&
                frame->name < names->capacity && !names->entries[frame->name].state) {
                is_told[frame->name] = true;
                recorder_add(recorder, SHM_KIND_NAME_OFF)->name = frame->name;
            }
        }
    recorder_drain(recorder, 0);
}

static int count_matches(const struct shm_segment *segment, const char *glob)
{
    struct shm_name name;
    int count = 0;

    for (uint32_t id = SHM_OVERFLOW_NAME + 1; id < shm_table_count(&segment->names); id++)
        count += shm_copy_name(segment, id, &name) && shm_glob_matches_name(glob, &name);
    return count;
}

static int change_rules(struct recorder *recorder, enum shm_command command, const char *glob)
{
    struct shm_segment *segment = &recorder->session->segment;
    bool switches = command == SHM_ENABLE || command == SHM_DISABLE;

    shm_rules_load(segment, &rules);
    if (!switches && !!rules.paused == (command == SHM_PAUSE))
        return 0;
    if (!switches)
        rules.paused = command == SHM_PAUSE;
    else if (!shm_rules_add(&rules, command == SHM_ENABLE ? SHM_INCLUDE : SHM_EXCLUDE, glob))
        return -E2BIG;
    end_spans_switched_off(recorder);
    if (command == SHM_RESUME)
        recorder_add(recorder, SHM_KIND_RESUME)->args[0] = TRACE_REACH_SESSION;
    shm_rules_install(segment, &rules);
    if (command == SHM_PAUSE)
        recorder_add(recorder, SHM_KIND_PAUSE)->args[0] = TRACE_REACH_SESSION;
    end_spans_switched_off(recorder);
    return switches ? count_matches(segment, glob) : 0;
}

static int carry_out(struct recorder *recorder, uint32_t command, const char *glob)
{
    if (command <= SHM_DISABLE)
        return change_rules(recorder, command, glob);
    if (command > SHM_ROTATE)
        return -EINVAL;
    if (writer_follow_folder(recorder->writer, true) && recorder_survey(recorder, 0) &&
        (command == SHM_FLUSH || writer_rotate(recorder->writer)))
        return 0;
    return recorder->stream.error ? -recorder_error(recorder) : -EIO;
}

void control_serve(struct recorder *recorder)
{
    struct shm_request *request = &recorder->session->segment.header->request;
    /* [request] Pairs with request_ask() in cli/request.c. */
    uint32_t asked = atomic_load(&request->asked);
    char glob[sizeof request->text] = "";

    if (asked == atomic_load(&request->answered))
        return;
    memcpy(glob, request->text, sizeof glob - 1);
    request->result = carry_out(recorder, SHM_ONCE(request->command), glob);
    /* [request] Pairs with request_ask() in cli/request.c. */
    atomic_store(&request->answered, asked);
    shm_futex_wake(&request->answered, INT_MAX);
}

void control_reload(struct recorder *recorder, const struct config *config)
{
    end_spans_switched_off(recorder);
    filters_reload(&recorder->session->segment, config);
    end_spans_switched_off(recorder);
}
