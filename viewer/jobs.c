#include "viewer/jobs.h"

#include <string.h>
#include <time.h>

#include "analysis/job_row.h"
#include "analysis/json.h"

enum { MOST_LISTED = 200 };

#define SECOND INT64_C(1000000000)
#define DAY (86400 * SECOND)

/* Seconds east of UTC. */
static long zone_at(struct wall_clock clock, int64_t ns)
{
    const time_t seconds = wall_at(clock, ns) / SECOND;
    struct tm local = {0};

    localtime_r(&seconds, &local);
    return local.tm_gmtoff;
}

/* The first time after from_ns at which the zone's offset differs, or else until_ns. */
static int64_t end_of_zone(struct wall_clock clock, int64_t from_ns, int64_t until_ns)
{
    const long zone = zone_at(clock, from_ns);
    int64_t same_ns = from_ns;

    for (int64_t step = DAY; step > 0;) {
        if (step < until_ns - same_ns && zone_at(clock, same_ns + step) == zone)
            same_ns += step;
        else
            step /= 2;
    }
    return same_ns + 1;
}

/* What the server's clock showed wherever it was set or summer time changed. That is the clock by
 * which --from goes, and the browser's may be in another zone. */
static json_t *describe_clock(const struct job_list *list)
{
    const struct wall_clock clock = {&list->summary, &list->census};
    const struct trace_census *census = &list->census;
    const int64_t end_ns = list->summary.end_ns + 1;
    json_t *settings = json_array();
    size_t next = 0;

    for (int64_t ns = list->summary.first_ns; ns < end_ns;) {
        const int64_t realtime_ns = wall_at(clock, ns);

        json_array_append_new(settings, json_pack("{sI sI sI si}", "ns", (json_int_t)ns, "seconds",
                                                  (json_int_t)(realtime_ns / SECOND), "fraction_ns",
                                                  (json_int_t)(realtime_ns % SECOND),
                                                  "zone_seconds", (int)zone_at(clock, ns)));
        while (next < census->step_count && census->steps[next].ns <= ns)
            next++;
        ns = end_of_zone(clock, ns,
                         next < census->step_count ? MIN(census->steps[next].ns, end_ns) : end_ns);
    }
    return settings;
}

static bool holds(const json_t *row, const char *text)
{
    static const char *const keys[] = {"id", "command", "arguments", "scheduler_id", "start"};

    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (strcasestr(string_at(row, keys[i]) ?: "", text))
            return true;
    }
    return false;
}

static json_t *describe_chosen(struct legend *legend, const json_t *row,
                               const struct listed_job *job)
{
    json_t *chosen = json_deep_copy(row), *processes = json_array();

    for (guint i = 0; i < job->lives->len; i++) {
        g_autofree char *key = legend_key_of_life(legend, job->lives->pdata[i]);

        json_array_append_new(processes, json_string(key));
    }
    json_object_set_new(chosen, "process_keys", processes);
    return chosen;
}

json_t *jobs_answer(const char *directory, struct legend *legend, const char *text,
                    const char *chosen, char error[TRACE_ERROR_SIZE])
{
    struct job_list *list = job_list_open(directory, NULL, error);

    if (!list)
        return NULL;

    json_t *rows = json_array();
    json_t *answer = json_pack("{so so si}", "jobs", rows, "clock", describe_clock(list), "count",
                               (int)list->jobs->len);
    guint matches = 0;

    for (guint i = list->jobs->len; i-- > 0;) {
        const struct listed_job *job = job_list_at(list, i);
        json_auto_t *row = job_row(list, job, WALL_SECONDS);

        if (string_is(row, "id", chosen))
            json_object_set_new(answer, "chosen", describe_chosen(legend, row, job));
        if (text && holds(row, text) && matches++ < MOST_LISTED)
            json_array_append(rows, row);
    }
    put_int(answer, "matches", matches);
    job_list_close(list);
    return answer;
}
