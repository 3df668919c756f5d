/* Turns the text of each setting into its value. An absent setting keeps its default. */
#include "collectord/config/config.h"

#include <stdlib.h>
#include <strings.h>

#include "collectord/config/tau.h"
#include "collectord/config/yaml.h"

#define MILLISECOND 1000000ull
#define SECOND (1000 * MILLISECOND)
#define DAY (86400 * SECOND)
#define DEFAULT_ROTATE_SIZE (1ull << 30)
#define MIN_ROTATE_SIZE (4ull << 10)
#define FILES_KEPT_BY_DEFAULT 4

static const struct config defaults = {
    .session = "default",
    .rings = {.wait_timeout_ns = 2 * SECOND},
    .output = {.directory = "trace",
               .flush_interval_ns = 200 * MILLISECOND,
               .rotate_size = DEFAULT_ROTATE_SIZE,
               .compression_threads = -1},
    .sampling = {.hertz = 199, .stack_size = 16 << 10, .switches = true},
};

static bool refuse(struct setting setting, const char *problem)
{
    return config_file_fail(setting.file, setting.line, "%s: \"%.80s\": %s", setting.key,
                            setting.text, problem);
}

static bool refuse_range(struct setting setting, struct units_text least, struct units_text most)
{
    char problem[128];

    snprintf(problem, sizeof problem, "expected %s to %s", least.text, most.text);
    return refuse(setting, problem);
}

static bool says(struct setting setting, const char *word)
{
    return setting.text && strcasecmp(setting.text, word) == 0;
}

static bool take_choice(struct setting setting, const char *usual, const char *other,
                        bool *is_other)
{
    char problem[64];

    *is_other = says(setting, other);
    snprintf(problem, sizeof problem, "expected %s or %s", usual, other);
    return !setting.text || *is_other || says(setting, usual) || refuse(setting, problem);
}

static bool take_boolean(struct setting setting, bool *value)
{
    if (!setting.text)
        return true;
    *value = says(setting, "yes") || says(setting, "on");
    return *value || says(setting, "no") || says(setting, "off") ||
           take_choice(setting, "false", "true", value);
}

static bool take_size(struct setting setting, uint64_t *bytes)
{
    char problem[TRACE_ERROR_SIZE];

    return !setting.text || units_parse_size(setting.text, bytes, problem) ||
           refuse(setting, problem);
}

static bool take_duration(struct setting setting, bool may_be_zero, uint64_t *ns)
{
    char problem[TRACE_ERROR_SIZE];

    if (setting.text && !units_parse_duration(setting.text, ns, problem))
        return refuse(setting, problem);
    return (*ns >= MILLISECOND && *ns <= DAY) || (may_be_zero && *ns == 0) ||
           refuse_range(setting, units_duration(MILLISECOND), units_duration(DAY));
}

static bool take_ranges(struct setting setting, struct config_ranges *ranges)
{
    char problem[TRACE_ERROR_SIZE];

    return !setting.text || says(setting, "all") ||
           units_parse_ranges(setting.text, ranges->items, SHM_MAX_RANGES, &ranges->count,
                              problem) ||
           refuse(setting, problem);
}

static bool take_cores(struct setting setting, struct config_ranges *cores)
{
    if (!take_ranges(setting, cores))
        return false;
    for (size_t i = 0; i < cores->count; i++)
        if (cores->items[i].last >= SHM_MAX_CORES) {
            char problem[64];

            snprintf(problem, sizeof problem, "expected cores from 0 to %d", SHM_MAX_CORES - 1);
            return refuse(setting, problem);
        }
    return true;
}

static bool take_ring_size(struct setting setting, uint64_t *size)
{
    uint64_t asked = 0;

    if (!take_size(setting, &asked))
        return false;
    if (asked <= SHM_MIN_RING_SIZE / 2 || asked > SHM_MAX_RING_SIZE)
        return refuse_range(setting, units_size(SHM_MIN_RING_SIZE), units_size(SHM_MAX_RING_SIZE));
    for (*size = SHM_MIN_RING_SIZE; *size < asked;)
        *size *= 2;
    if (*size != asked)
        config_file_notice(setting.file, 0, "%s: %.80s is rounded up to %s, a power of two",
                           setting.key, setting.text, units_size(*size).text);
    return true;
}

/* A relative path is put behind the first `base_length` bytes of `base`. */
static bool take_path(struct setting setting, const char *base, int base_length,
                      char path[PATH_MAX])
{
    const char *rest = setting.text;

    if (!rest)
        return true;
    if (strncmp(rest, "~/", 2) == 0) {
        base = getenv("HOME");
        if (!base || !*base)
            return refuse(setting, "HOME is not set; give the full path");
        base_length = (int)strlen(base);
        rest++;
    } else if (*rest == '~' || *rest == '$') {
        return refuse(setting, "only a leading ~/ is expanded; give the full path");
    } else if (*rest == '/') {
        base_length = 0;
    }
    return snprintf(path, PATH_MAX, "%.*s%s", base_length, base, rest) < PATH_MAX ||
           refuse(setting, "the path is too long");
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

static bool take_globs(struct setting list, struct config *config, struct config_globs *globs)
{
    char problem[TRACE_ERROR_SIZE];

    for (size_t i = 0; i < list.count; i++) {
        list.text = list.parts[i].text;
        if (!config_add_glob(config, globs, list.text, problem))
            return refuse(list, problem);
    }
    return true;
}

static bool take_core_size(struct setting entry, unsigned index, struct config_core_size *result,
                           unsigned short owners[SHM_MAX_CORES])
{
    struct setting cores = setting_in(entry, "cores"), size = setting_in(entry, "size");

    if (!cores.text || !size.text)
        return config_file_fail(entry.file, entry.line, "%s: expected both cores and size",
                                entry.key);
    if (!take_ring_size(size, &result->size))
        return false;
    if (says(cores, "all"))
        return refuse(cores, "rings.size is the size for all cores");
    if (!take_cores(cores, &result->cores))
        return false;
    for (size_t i = 0; i < result->cores.count; i++)
        for (uint32_t core = result->cores.items[i].first; core <= result->cores.items[i].last;
             core++) {
            if (owners[core] && owners[core] != index + 1) {
                char problem[64];

                snprintf(problem, sizeof problem, "an earlier entry has core %u too", core);
                return refuse(cores, problem);
            }
            owners[core] = (unsigned short)(index + 1);
        }
    return true;
}

static bool take_rings(struct setting rings, struct config *config)
{
    unsigned short owners[SHM_MAX_CORES] = {0};
    struct setting size = setting_in(rings, "size"), per_core = setting_in(rings, "per_core");

    if (size.text && !says(size, "auto") && !take_ring_size(size, &config->rings.size))
        return false;
    if (per_core.count) {
        config->rings.per_core = calloc(per_core.count, sizeof *config->rings.per_core);
        if (!config->rings.per_core)
            out_of_memory();
        config->rings.per_core_count = per_core.count;
    }
    for (unsigned i = 0; i < per_core.count; i++)
        if (!take_core_size(per_core.parts[i], i, &config->rings.per_core[i], owners))
            return false;
    return take_choice(setting_in(rings, "on_full"), "wait", "drop",
                       &config->rings.drop_when_full) &&
           take_duration(setting_in(rings, "wait_timeout"), false,
                         &config->rings.wait_timeout_ns) &&
           take_choice(setting_in(rings, "clock"), "auto", "monotonic",
                       &config->rings.force_monotonic_clock);
}

static bool refuse_below(struct setting setting, const char *what, uint64_t least)
{
    char problem[96];

    snprintf(problem, sizeof problem, "expected at least %s%s", what, units_size(least).text);
    return refuse(setting, problem);
}

static bool take_retention(struct setting rotate, struct setting keep, struct config *config)
{
    uint64_t *rotate_size = &config->output.rotate_size, *keep_size = &config->output.keep_size;

    if (!take_size(rotate, rotate_size) || (!says(keep, "all") && !take_size(keep, keep_size)))
        return false;
    if (*rotate_size < MIN_ROTATE_SIZE)
        return refuse_below(rotate, "", MIN_ROTATE_SIZE);
    if (*keep_size == 0)
        return true;
    if (rotate.text)
        return *keep_size >= *rotate_size ||
               refuse_below(keep, "output.rotate_size, which is ", *rotate_size);
    if (*keep_size / FILES_KEPT_BY_DEFAULT < *rotate_size)
        *rotate_size = *keep_size / FILES_KEPT_BY_DEFAULT;
    return *rotate_size >= MIN_ROTATE_SIZE ||
           refuse_below(keep, "", FILES_KEPT_BY_DEFAULT * MIN_ROTATE_SIZE);
}

static bool take_reserve(struct setting setting, struct space_rule *rule)
{
    char *rest;

    if (!setting.text || says(setting, "auto"))
        return true;
    if (!strchr(setting.text, '%')) {
        rule->unit = SPACE_BYTES;
        return take_size(setting, &rule->amount);
    }
    double percent = strtod(setting.text, &rest);
    if (rest == setting.text || strcmp(rest + strspn(rest, " "), "%") != 0 ||
        !(percent == 0 || (percent >= 0.0001 && percent <= 99)))
        return refuse(setting, "expected auto, a size such as 10GiB, or 0.0001% to 99%");
    *rule = (struct space_rule){SPACE_MILLIONTHS, (uint64_t)((percent + 0.00005) * 10000)};
    return true;
}

static bool take_thread_count(struct setting setting, int *count)
{
    if (!setting.text || says(setting, "auto"))
        return true;
    *count = setting.text[0] - '0';
    return (*count >= 0 && *count <= 3 && !setting.text[1]) ||
           refuse(setting, "expected auto, or 0 to 3");
}

static bool take_output(struct setting output, struct config *config)
{
    return take_path(setting_in(output, "directory"), "", 0, config->output.directory) &&
           take_duration(setting_in(output, "flush_interval"), false,
                         &config->output.flush_interval_ns) &&
           take_retention(setting_in(output, "rotate_size"), setting_in(output, "keep_size"),
                          config) &&
           take_reserve(setting_in(output, "keep_free"), &config->output.keep_free) &&
           take_thread_count(setting_in(output, "compression_threads"),
                             &config->output.compression_threads) &&
           take_choice(setting_in(output, "writer"), "auto", "pwrite",
                       &config->output.force_pwrite);
}

static bool take_selection_file(struct setting setting, struct config *config)
{
    const char *base = setting.file->path, *slash = strrchr(base, '/');
    char path[PATH_MAX], problem[TRACE_ERROR_SIZE];
    struct config_file selection = {
        .path = path, .error = problem, .on_notice = setting.file->on_notice};

    if (!setting.text)
        return true;
    if (!take_path(setting, base, slash ? (int)(slash + 1 - base) : 0, path))
        return false;
    bool taken = config_file_read(&selection) && config_tau_parse(&selection, config);
    free(selection.text);
    return taken || config_file_fail(setting.file, setting.line, "%s: %s", setting.key, problem);
}

static bool take_events(struct setting events, struct config *config)
{
    return take_globs(setting_in(events, "include"), config, &config->events.include) &&
           take_globs(setting_in(events, "exclude"), config, &config->events.exclude) &&
           take_selection_file(setting_in(events, "selection_file"), config) &&
           take_boolean(setting_in(events, "start_paused"), &config->events.start_paused) &&
           take_ranges(setting_in(events, "ranks"), &config->events.ranks) &&
           take_cores(setting_in(events, "cores"), &config->events.cores);
}

static bool take_counters(struct setting counters, struct config *config)
{
    if (setting_in(counters, "spans").count && !config->counters.set_count)
        config_file_notice(counters.file, 0, "counters.spans has no effect without counters.sets");
    return take_globs(setting_in(counters, "spans"), config, &config->counters.spans) &&
           take_duration(setting_in(counters, "rotate_interval"), true,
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
           refuse(setting, "expected a whole number of samples a second, from 1 to 10000");
}

static bool take_stack_size(struct setting setting, unsigned *size)
{
    uint64_t bytes = *size;

    if (!take_size(setting, &bytes))
        return false;
    *size = (unsigned)bytes;
    return (bytes >= SAMPLING_MIN_STACK && bytes <= SAMPLING_MAX_STACK) ||
           refuse_range(setting, units_size(SAMPLING_MIN_STACK), units_size(SAMPLING_MAX_STACK));
}

static bool take_sampling(struct setting sampling, struct sampling_settings *settings)
{
    return take_boolean(setting_in(sampling, "enabled"), &settings->enabled) &&
           take_hertz(setting_in(sampling, "hertz"), &settings->hertz) &&
           take_stack_size(setting_in(sampling, "stack_size"), &settings->stack_size) &&
           take_boolean(setting_in(sampling, "switches"), &settings->switches);
}

static bool take_all(struct setting top, struct config *config)
{
    struct setting session = setting_in(top, "session");

    if (session.text) {
        if (!shm_session_is_valid(session.text))
            return refuse(session, "expected " SHM_SESSION_RULE);
        strcpy(config->session, session.text);
        config->names_session = true;
    }
    return take_rings(setting_in(top, "rings"), config) &&
           take_output(setting_in(top, "output"), config) &&
           take_events(setting_in(top, "events"), config) &&
           take_counters(setting_in(top, "counters"), config) &&
           take_sampling(setting_in(top, "sampling"), &config->sampling);
}

bool config_load(struct config *config, const char *path, void (*on_notice)(const char *text),
                 char error[TRACE_ERROR_SIZE])
{
    struct config_file file = {.path = path, .error = error, .on_notice = on_notice};
    struct setting top = {.file = &file};

    *config = defaults;
    if (!path)
        return true;
    bool loaded =
        config_file_read(&file) && config_yaml_load(&top, config) && take_all(top, config);
    config_yaml_free(&top);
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
