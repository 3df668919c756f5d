/* Which settings there are, with their defaults and their limits. */
#include "collectord/config/config.h"

#include <stdlib.h>

#include "collectord/config/setting.h"
#include "collectord/config/tau.h"
#include "collectord/config/yaml.h"

#define DEFAULT_ROTATE_SIZE (1ull << 30)
#define MIN_ROTATE_SIZE (4ull << 10)
#define FILES_KEPT_BY_DEFAULT 4

static const struct config defaults = {
    .session = "default",
    .rings = {.wait_timeout_ns = 2 * SECOND},
    .output = {.directory = "trace",
               .flush_interval_ns = 200 * MILLISECOND,
               .rotate_size = DEFAULT_ROTATE_SIZE},
    .sampling = {.hertz = 199, .stack_size = 16 << 10, .switches = true},
    .triggers = {.before_ns = 30 * SECOND, .after_ns = 30 * SECOND, .keep_size = 2ull << 30},
};

#define SETTING(section, name) ((struct setting){file, #section "." #name, (section)->name})

static bool take_ring_size(struct setting setting, uint64_t *size)
{
    uint64_t asked = 0;

    if (!setting_size(setting, &asked))
        return false;
    if (asked <= SHM_MIN_RING_SIZE / 2 || asked > SHM_MAX_RING_SIZE)
        return setting_refuse_range(setting, units_size(SHM_MIN_RING_SIZE),
                                    units_size(SHM_MAX_RING_SIZE));
    for (*size = SHM_MIN_RING_SIZE; *size < asked;)
        *size *= 2;
    if (*size != asked)
        config_file_notice(setting.file, 0, "%s: %.80s is rounded up to %s, a power of two",
                           setting.key, setting.text, units_size(*size).text);
    return true;
}

bool config_add_glob(struct config *config, struct config_globs *globs, const char *glob,
                     char error[TRACE_ERROR_SIZE])
{
    config->rule_bytes += strlen(glob) + 2;
    if (config->rule_bytes > SHM_RULES_SIZE)
        return trace_fail(error, "all patterns together pass the limit of %s; use wildcards",
                          units_size(SHM_RULES_SIZE).text);
    /* The list doubles whenever its length is a power of two. */
    if ((globs->count & (globs->count - 1)) == 0)
        globs->items = reallocarray(globs->items, 2 * globs->count + 1, sizeof *globs->items);
    if (!globs->items || !(globs->items[globs->count++] = strdup(glob)))
        out_of_memory();
    return true;
}

static bool take_globs(const struct config_file *file, const char *key, char **texts,
                       unsigned count, struct config *config, struct config_globs *globs)
{
    char problem[TRACE_ERROR_SIZE];

    for (unsigned i = 0; i < count; i++)
        if (!config_add_glob(config, globs, texts[i], problem))
            return setting_refuse((struct setting){file, key, texts[i]}, problem);
    return true;
}

static bool take_core_size(const struct config_file *file, unsigned index,
                           const struct yaml_core_size *entry, struct config_core_size *result,
                           unsigned short owners[SHM_MAX_CORES])
{
    char key[CONFIG_KEY_SIZE];
    int length = snprintf(key, sizeof key, "rings.per_core[%u]", index);

    if (!entry->cores || !entry->size)
        return config_file_fail(file, config_yaml_line(file, key),
                                "%s: expected both cores and size", key);
    strcpy(key + length, ".size");
    if (!take_ring_size((struct setting){file, key, entry->size}, &result->size))
        return false;

    struct setting cores = {file, key, entry->cores};
    strcpy(key + length, ".cores");
    if (setting_says(cores, "all"))
        return setting_refuse(cores, "rings.size is the size for all cores");
    if (!setting_cores(cores, &result->cores))
        return false;
    for (size_t i = 0; i < result->cores.count; i++)
        for (uint32_t core = result->cores.items[i].first; core <= result->cores.items[i].last;
             core++) {
            if (owners[core] && owners[core] != index + 1) {
                char problem[64];

                snprintf(problem, sizeof problem, "an earlier entry has core %u too", core);
                return setting_refuse(cores, problem);
            }
            owners[core] = (unsigned short)(index + 1);
        }
    return true;
}

static bool take_rings(const struct config_file *file, const struct yaml_rings *rings,
                       struct config *config)
{
    unsigned short owners[SHM_MAX_CORES] = {0};

    if (rings->size && !setting_says(SETTING(rings, size), "auto") &&
        !take_ring_size(SETTING(rings, size), &config->rings.size))
        return false;
    if (rings->per_core_count) {
        config->rings.per_core = calloc(rings->per_core_count, sizeof *config->rings.per_core);
        if (!config->rings.per_core)
            out_of_memory();
        config->rings.per_core_count = rings->per_core_count;
    }
    for (unsigned i = 0; i < rings->per_core_count; i++)
        if (!take_core_size(file, i, &rings->per_core[i], &config->rings.per_core[i], owners))
            return false;
    return setting_choice(SETTING(rings, on_full), "wait", "drop", &config->rings.drop_when_full) &&
           setting_duration(SETTING(rings, wait_timeout), false, &config->rings.wait_timeout_ns) &&
           setting_choice(SETTING(rings, clock), "auto", "monotonic",
                          &config->rings.force_monotonic_clock);
}

static bool take_retention(struct setting rotate, struct setting keep, struct config *config)
{
    uint64_t *rotate_size = &config->output.rotate_size, *keep_size = &config->output.keep_size;

    if (!setting_size(rotate, rotate_size) ||
        (!setting_says(keep, "all") && !setting_size(keep, keep_size)))
        return false;
    if (*rotate_size < MIN_ROTATE_SIZE)
        return setting_refuse_below(rotate, "", MIN_ROTATE_SIZE);
    if (*keep_size == 0)
        return true;
    if (rotate.text)
        return *keep_size >= *rotate_size ||
               setting_refuse_below(keep, "output.rotate_size, which is ", *rotate_size);
    if (*keep_size / FILES_KEPT_BY_DEFAULT < *rotate_size)
        *rotate_size = *keep_size / FILES_KEPT_BY_DEFAULT;
    return *rotate_size >= MIN_ROTATE_SIZE ||
           setting_refuse_below(keep, "", FILES_KEPT_BY_DEFAULT * MIN_ROTATE_SIZE);
}

static bool take_reserve(struct setting setting, struct space_rule *rule)
{
    char *rest;

    if (!setting.text || setting_says(setting, "auto"))
        return true;
    if (!strchr(setting.text, '%')) {
        rule->unit = SPACE_BYTES;
        return setting_size(setting, &rule->amount);
    }
    double percent = strtod(setting.text, &rest);
    if (rest == setting.text || strcmp(rest + strspn(rest, " "), "%") != 0 ||
        !(percent == 0 || (percent >= 0.0001 && percent <= 99)))
        return setting_refuse(setting, "expected auto, a size such as 10GiB, or 0.0001% to 99%");
    *rule = (struct space_rule){SPACE_MILLIONTHS, (uint64_t)((percent + 0.00005) * 10000)};
    return true;
}

/* `least` stands for one thread. */
static bool take_thread_count(struct setting setting, long least, long most, unsigned *threads)
{
    char problem[64], *rest;

    if (!setting.text)
        return true;
    const long count = strtol(setting.text, &rest, 10);
    const bool is_auto = setting_says(setting, "auto");
    *threads = is_auto ? 0 : (unsigned)count - least + 1;
    snprintf(problem, sizeof problem, "expected auto, or %ld to %ld", least, most);
    return is_auto || (rest != setting.text && !*rest && count >= least && count <= most) ||
           setting_refuse(setting, problem);
}

static bool take_collector(const struct config_file *file, const struct yaml_collector *collector,
                           struct config *config)
{
    return take_thread_count(SETTING(collector, threads), 1, CONFIG_MAX_THREADS,
                             &config->collector.threads) &&
           setting_cores(SETTING(collector, cores), &config->collector.cores);
}

static bool take_output(const struct config_file *file, const struct yaml_output *output,
                        struct config *config)
{
    return setting_path(SETTING(output, directory), "", 0, config->output.directory) &&
           setting_duration(SETTING(output, flush_interval), false,
                            &config->output.flush_interval_ns) &&
           take_retention(SETTING(output, rotate_size), SETTING(output, keep_size), config) &&
           take_reserve(SETTING(output, keep_free), &config->output.keep_free) &&
           take_thread_count(SETTING(output, compression_threads), 0, 3,
                             &config->collector.older_threads) &&
           setting_choice(SETTING(output, writer), "auto", "pwrite", &config->output.force_pwrite);
}

static bool take_selection_file(struct setting setting, struct config *config)
{
    const char *base = setting.file->path, *slash = strrchr(base, '/');
    char path[PATH_MAX], problem[TRACE_ERROR_SIZE];
    struct config_file selection = {
        .path = path, .error = problem, .on_notice = setting.file->on_notice};

    if (!setting.text)
        return true;
    if (!setting_path(setting, base, slash ? (int)(slash + 1 - base) : 0, path))
        return false;
    bool taken = config_file_read(&selection) && config_tau_parse(&selection, config);
    free(selection.text);
    return taken || config_file_fail(setting.file, config_yaml_line(setting.file, setting.key),
                                     "%s: %s", setting.key, problem);
}

static bool take_events(const struct config_file *file, const struct yaml_events *events,
                        struct config *config)
{
    return take_globs(file, "events.include", events->include, events->include_count, config,
                      &config->events.include) &&
           take_globs(file, "events.exclude", events->exclude, events->exclude_count, config,
                      &config->events.exclude) &&
           take_selection_file(SETTING(events, selection_file), config) &&
           setting_boolean(SETTING(events, start_paused), &config->events.start_paused) &&
           setting_boolean(SETTING(events, arguments), &config->events.arguments) &&
           setting_ranges(SETTING(events, ranks), &config->events.ranks) &&
           setting_cores(SETTING(events, cores), &config->events.cores);
}

static bool take_counters(const struct config_file *file, const struct yaml_counters *counters,
                          struct config *config)
{
    if (counters->spans_count && !config->counters.set_count)
        config_file_notice(file, 0, "counters.spans has no effect without counters.sets");
    return take_globs(file, "counters.spans", counters->spans, counters->spans_count, config,
                      &config->counters.spans) &&
           setting_duration(SETTING(counters, rotate_interval), true,
                            &config->counters.rotate_interval_ns);
}

static bool take_hertz(struct setting setting, unsigned *hertz)
{
    char *rest;

    if (!setting.text)
        return true;
    const long value = strtol(setting.text, &rest, 10);
    *hertz = (unsigned)value;
    return (value >= 1 && value <= SAMPLING_MAX_HERTZ && !*rest) ||
           setting_refuse(setting, "expected a whole number of samples a second, from 1 to 10000");
}

static bool take_stack_size(struct setting setting, unsigned *size)
{
    uint64_t bytes = *size;

    if (!setting_size(setting, &bytes))
        return false;
    *size = (unsigned)bytes;
    return (bytes >= SAMPLING_MIN_STACK && bytes <= SAMPLING_MAX_STACK) ||
           setting_refuse_range(setting, units_size(SAMPLING_MIN_STACK),
                                units_size(SAMPLING_MAX_STACK));
}

static bool take_sampling(const struct config_file *file, const struct yaml_sampling *sampling,
                          struct sampling_settings *settings)
{
    return setting_boolean(SETTING(sampling, enabled), &settings->enabled) &&
           take_hertz(SETTING(sampling, hertz), &settings->hertz) &&
           take_stack_size(SETTING(sampling, stack_size), &settings->stack_size) &&
           (!sampling->switches ||
            setting_boolean(SETTING(sampling, switches), &settings->switches));
}

static bool take_idle_loops(const struct config_file *file, const struct yaml_sampling *sampling,
                            struct config *config)
{
    size_t used = 0;

    for (unsigned i = 0; i < sampling->idle_loops_count; i++) {
        const struct setting glob = {file, "sampling.idle_loops", sampling->idle_loops[i]};

        if (!*glob.text || strchr(glob.text, '\n'))
            return setting_refuse(glob, "expected the name of a function, or a glob");
        used += snprintf(config->idle_loops + used, sizeof config->idle_loops - used, "%s\n",
                         glob.text);
        if (used >= sizeof config->idle_loops)
            return setting_refuse(glob, "the list must be shorter than 2 KiB");
    }
    return true;
}

static bool take_trigger_glob(struct setting glob, char stored[TRIGGERS_GLOB_SIZE])
{
    return (*glob.text &&
            snprintf(stored, TRIGGERS_GLOB_SIZE, "%s", glob.text) < TRIGGERS_GLOB_SIZE) ||
           setting_refuse(glob, "expected a name or a pattern, of 1 to 255 bytes");
}

static bool take_span_trigger(const struct config_file *file, unsigned index,
                              const struct yaml_span_trigger *entry, struct span_trigger *trigger)
{
    char key[CONFIG_KEY_SIZE], problem[TRACE_ERROR_SIZE];
    const int length = snprintf(key, sizeof key, "triggers.spans[%u]", index);
    const struct setting limit = {file, key, entry->longer_than};

    if (!entry->name || !entry->longer_than)
        return config_file_fail(file, config_yaml_line(file, key),
                                "%s: expected both name and longer_than", key);
    strcpy(key + length, ".name");
    if (!take_trigger_glob((struct setting){file, key, entry->name}, trigger->name))
        return false;
    strcpy(key + length, ".longer_than");
    /* Unlike the other durations, it may well be microseconds or days. */
    if (!units_parse_duration(limit.text, &trigger->longer_than_ns, problem))
        return setting_refuse(limit, problem);
    return trigger->longer_than_ns <= 365 * DAY || setting_refuse(limit, "expected at most 365d");
}

static bool take_triggers(const struct config_file *file, const struct yaml_triggers *triggers,
                          struct trigger_settings *settings)
{
    settings->span_count = triggers->spans_count;
    settings->mark_count = triggers->marks_count;
    for (unsigned i = 0; i < settings->span_count; i++)
        if (!take_span_trigger(file, i, &triggers->spans[i], &settings->spans[i]))
            return false;
    for (unsigned i = 0; i < settings->mark_count; i++)
        if (!take_trigger_glob((struct setting){file, "triggers.marks", triggers->marks[i]},
                               settings->marks[i]))
            return false;
    return setting_boolean(SETTING(triggers, signals), &settings->signals) &&
           setting_boolean(SETTING(triggers, slowdowns), &settings->slowdowns) &&
           setting_boolean(SETTING(triggers, hangs), &settings->hangs) &&
           setting_duration(SETTING(triggers, before), true, &settings->before_ns) &&
           setting_duration(SETTING(triggers, after), true, &settings->after_ns) &&
           setting_size(SETTING(triggers, keep_size), &settings->keep_size) &&
           (settings->keep_size >= TRIGGERS_LEAST_KEEP_SIZE ||
            setting_refuse_below(SETTING(triggers, keep_size), "", TRIGGERS_LEAST_KEEP_SIZE)) &&
           (setting_says(SETTING(triggers, directory), "auto") ||
            setting_path(SETTING(triggers, directory), "", 0, settings->directory));
}

static bool take_all(const struct config_file *file, const struct yaml_config *yaml,
                     struct config *config)
{
    if (yaml->session) {
        if (!shm_session_is_valid(yaml->session))
            return setting_refuse((struct setting){file, "session", yaml->session},
                                  "expected " SHM_SESSION_RULE);
        strcpy(config->session, yaml->session);
        config->names_session = true;
    }
    return (!yaml->rings || take_rings(file, yaml->rings, config)) &&
           (!yaml->output || take_output(file, yaml->output, config)) &&
           (!yaml->collector || take_collector(file, yaml->collector, config)) &&
           (!yaml->events || take_events(file, yaml->events, config)) &&
           (!yaml->counters || take_counters(file, yaml->counters, config)) &&
           (!yaml->triggers || take_triggers(file, yaml->triggers, &config->triggers)) &&
           (!yaml->sampling || (take_sampling(file, yaml->sampling, &config->sampling) &&
                                take_idle_loops(file, yaml->sampling, config)));
}

bool config_load(struct config *config, const char *path, void (*on_notice)(const char *text),
                 char error[TRACE_ERROR_SIZE])
{
    struct config_file file = {.path = path, .error = error, .on_notice = on_notice};
    struct yaml_config *yaml = NULL;

    *config = defaults;
    if (!path)
        return true;
    bool loaded = config_file_read(&file) && config_yaml_load(&file, &yaml, config) &&
                  (!yaml || take_all(&file, yaml, config));
    config_yaml_free(yaml);
    free(file.text);
    if (!loaded)
        config_free(config);
    return loaded;
}

static void free_globs(struct config_globs *globs)
{
    for (size_t i = 0; i < globs->count; i++)
        free(globs->items[i]);
    free(globs->items);
}

void config_free(struct config *config)
{
    free(config->rings.per_core);
    free_globs(&config->events.include);
    free_globs(&config->events.exclude);
    free_globs(&config->counters.spans);
    *config = defaults;
}
