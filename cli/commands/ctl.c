#include <errno.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/command.h"
#include "cli/request.h"
#include "libtrace/include/text.h"
#include "libtrace/include/units.h"
#include "shm-layout/rules.h"
#include "shm-layout/table.h"

enum { STATUS = SHM_ROTATE + 1, ACTION_COUNT };

static const char *named_session;

static struct choice actions(size_t index)
{
    static const struct choice all[ACTION_COUNT + 1] = {
        [SHM_PAUSE] = {"pause", "stop all recording, from the next event"},
        [SHM_RESUME] = {"resume", "record again"},
        [SHM_ENABLE] = {"enable", "record the names that match GLOB, also new ones"},
        [SHM_DISABLE] = {"disable", "stop recording the names that match GLOB"},
        [SHM_FLUSH] = {"flush", "return once all events so far are in the trace"},
        [SHM_ROTATE] = {"rotate", "start a new file"},
        [STATUS] = {"status", "show the collector, the sampler, the rings and the rules"},
    };

    return all[index];
}

static void print_rules(const struct shm_rules *rules)
{
    for (const char *rule = rules->text; rule < rules->text + rules->size;
         rule += strlen(rule) + 1) {
        g_autofree char *glob = text_for_terminal(*rule ? rule + 1 : rule);

        printf("rule       %s %s\n",
               *rule == SHM_INCLUDE   ? "enable"
               : *rule == SHM_EXCLUDE ? "disable"
                                      : "read counters at",
               glob);
    }
}

static const char *explain(int error)
{
    return error == SHM_AT_RESERVE ? "only the disk's reserve (output.keep_free) is left"
           : error == E2BIG        ? "there are too many rules"
                                   : strerror(error);
}

static void print_sampler(const struct session *session)
{
    const struct shm_sampler *sampler = &session->segment.header->sampler;

    if (shm_is_locked_by_others(session->fd, SHM_LOCK_SAMPLER) && sampler->starts)
        printf("sampler    running, pid %d, %" PRIu64 " samples, %" PRIu64 " lost%s\n",
               (int)sampler->pid, (uint64_t)sampler->samples, (uint64_t)sampler->lost,
               sampler->has_stacks ? "" : ", without stacks (see `corering doctor`)");
    else if (sampler->has_failed)
        puts("sampler    failed: see the collector's messages");
    else if (request_has_sampler(session))
        puts("sampler    starting");
}

static int print_status(const struct session *session, const char *name)
{
    const struct shm_segment *segment = &session->segment;
    g_autofree struct shm_rules *rules = g_new(struct shm_rules, 1);
    g_autofree char *directory = session_directory(session), *shown = text_for_terminal(directory);
    bool running = session_has_collector(session);
    int write_error = (int)atomic_load(&segment->header->write_error);

    shm_rules_load(segment, rules);
    printf("session    %s\ntrace      %s\n", name, shown);
    if (running)
        printf("collector  running, pid %d%s%s\n", segment->header->collector_pid,
               write_error ? ", cannot write: " : "", write_error ? explain(write_error) : "");
    else
        puts("collector  gone: start collectord again, or run `corering recover`");
    print_sampler(session);
    printf("state      %s\nprograms   %u\nnames      %u of %u\n",
           rules->paused            ? "paused"
           : running && write_error ? "stopped: dropping events until it can write"
                                    : "recording",
           session_count_programs(session), shm_table_count(&segment->names),
           segment->names.capacity);
    for (uint32_t i = 0; i < segment->geometry.core_count; i++) {
        uint64_t read_pos = atomic_load(&segment->rings[i].ring->read_pos);

        printf("ring %-5u %s of %s\n", i,
               units_size(atomic_load(&segment->rings[i].ring->write_pos) - read_pos).text,
               units_size(segment->rings[i].mask + 1).text);
    }
    print_rules(rules);
    return running ? EXIT_DONE : EXIT_FAILED;
}

/* The sampler finds a pause in the rules, so it need only be told to look. */
static bool ask_both(struct session *session, struct shm_request *request)
{
    const bool concerns_sampler = request->command != SHM_ENABLE && request->command != SHM_DISABLE;

    if (!request_ask(session, TO_COLLECTOR, request, NULL, NULL))
        return false;
    if (request->result < 0 || !concerns_sampler || !request_has_sampler(session))
        return true;
    const bool is_answered = request_ask(session, TO_SAMPLER, request, NULL, NULL);
    if (request->command == SHM_PAUSE || request->command == SHM_RESUME)
        request->result = 0;
    return is_answered;
}

static int act(const char *name, int action, const char *glob)
{
    struct session *session = session_open(name);
    struct shm_request request = {.command = action};
    int status = EXIT_FAILED;

    g_strlcpy(request.text, glob ?: "", sizeof request.text);
    if (session && action == STATUS)
        status = print_status(session, name);
    else if (session)
        status = ask_both(session, &request) ? EXIT_DONE : command_fail("%s", request.text);
    session_close(session);
    if (request.result < 0)
        return command_fail("%s failed: %s", actions(action).name, explain(-request.result));
    if (status == EXIT_DONE && glob && request.result == 0)
        command_warn("no name matches \"%s\" so far; the rule will apply to new ones", glob);
    return status;
}

static int run_ctl(char **words)
{
    const char *name = named_session, *directory = NULL, *glob = NULL;

    if (!name && *words && words[1] && choices_find(actions, *words) < 0)
        directory = *words++;
    int action = *words ? choices_find(actions, *words) : -1;
    if (action < 0)
        return *words ? command_misuse("there is no action \"%s\"", *words)
                      : command_misuse("say what to do: %s", choices_list(actions, "or").text);
    words++;
    if (action == SHM_ENABLE || action == SHM_DISABLE) {
        if (!*words || strlen(*words) > SHM_MAX_NAME_BYTES)
            return command_misuse("%s takes a glob of up to %d bytes", actions(action).name,
                                  SHM_MAX_NAME_BYTES);
        glob = *words++;
    }
    if (!name && !directory && *words && g_file_test(*words, G_FILE_TEST_IS_DIR))
        directory = *words++;
    if (*words)
        return command_misuse("unexpected \"%s\"%s", *words, glob ? ": quote the glob" : "");

    if (name && !shm_session_is_valid(name))
        return command_misuse("session \"%s\": expected " SHM_SESSION_RULE, name);

    g_autofree char *of_trace = directory ? session_name_of_trace(directory) : NULL;
    if (directory && !of_trace)
        return EXIT_FAILED;
    return act(of_trace ? of_trace : name ? name : shm_current_session(), action, glob);
}

COMMAND("ctl", run_ctl, .summary = "Control a running session",
        .details = "Name the session with -s, or by the trace folder DIR that it writes.\n",
        .operands = "[DIR] ACTION [GLOB]", .operand_choices = actions,
        .options = OPTIONS({"session", 's', "SESSION", .text = &named_session,
                            .help = "default: $CORERING_SESSION, else default"}))
