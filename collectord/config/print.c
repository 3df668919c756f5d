#include "collectord/config/config.h"

static void print_quoted(FILE *out, const char *text)
{
    fputc('"', out);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0) /* Unicode's second block of controls. */
            fprintf(out, "\\x%02x", *++c);
        else if (c[0] == 0xe2 && c[1] == 0x80 && (c[2] | 1) == 0xa9) /* Line breaks, to YAML. */
            fputs(*(c += 2) == 0xa8 ? "\\L" : "\\P", out);
        else if (*c < ' ' || *c == 0x7f)
            fprintf(out, "\\x%02x", *c);
        else
            fprintf(out, *c == '"' || *c == '\\' ? "\\%c" : "%c", *c);
    }
    fputc('"', out);
}

/* Quotes only what YAML could read as something else. */
static void print_text(FILE *out, const char *key, const char *text)
{
    size_t plain =
        strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-/");

    fprintf(out, "%s: ", key);
    if (text[plain] || *text == '-' || strcasecmp(text, "null") == 0)
        print_quoted(out, text);
    else
        fputs(text, out);
    fputc('\n', out);
}

static void print_ranges(FILE *out, const char *before, const struct config_ranges *ranges,
                         const char *after)
{
    fprintf(out, "%s%s", before, ranges->count ? "\"" : "all");
    for (size_t i = 0; i < ranges->count; i++) {
        fprintf(out, "%u", ranges->items[i].first);
        if (ranges->items[i].last != ranges->items[i].first)
            fprintf(out, "-%u", ranges->items[i].last);
        fputc(i + 1 < ranges->count ? ',' : '"', out);
    }
    fputs(after, out);
}

static void print_globs(FILE *out, const char *key, const struct config_globs *globs)
{
    fprintf(out, "  %s: [", key);
    for (size_t i = 0; i < globs->count; i++) {
        fputs(i ? ", " : "", out);
        print_quoted(out, globs->items[i]);
    }
    fputs("]\n", out);
}

static void print_rings(const struct config *config, FILE *out)
{
    fprintf(out, "rings:\n  size: %s\n",
            config->rings.size ? units_exact_size(config->rings.size).text : "auto");
    fprintf(out, "  per_core:%s\n", config->rings.per_core_count ? "" : " []");
    for (size_t i = 0; i < config->rings.per_core_count; i++) {
        print_ranges(out, "    - {cores: ", &config->rings.per_core[i].cores, ", ");
        fprintf(out, "size: %s}\n", units_exact_size(config->rings.per_core[i].size).text);
    }
    fprintf(out, "  on_full: %s\n", config->rings.drop_when_full ? "drop" : "wait");
    fprintf(out, "  wait_timeout: %s\n", units_exact_duration(config->rings.wait_timeout_ns).text);
    fprintf(out, "  clock: %s\n", config->rings.force_monotonic_clock ? "monotonic" : "auto");
}

static void print_collector(const struct config *config, FILE *out)
{
    if (config->collector.threads)
        fprintf(out, "collector:\n  threads: %u\n", config->collector.threads);
    else
        fputs("collector:\n  threads: auto\n", out);
    print_ranges(out, "  cores: ", &config->collector.cores, "\n");
}

static void print_reserve(struct space_rule rule, FILE *out)
{
    if (rule.unit == SPACE_MILLIONTHS)
        fprintf(out, "  keep_free: %g%%\n", (double)rule.amount / 10000);
    else
        fprintf(out, "  keep_free: %s\n",
                rule.unit == SPACE_AUTO ? "auto" : units_exact_size(rule.amount).text);
}

static void print_output(const struct config *config, FILE *out)
{
    print_text(out, "output:\n  directory", config->output.directory);
    fprintf(out, "  flush_interval: %s\n",
            units_exact_duration(config->output.flush_interval_ns).text);
    fprintf(out, "  rotate_size: %s\n", units_exact_size(config->output.rotate_size).text);
    fprintf(out, "  keep_size: %s\n",
            config->output.keep_size ? units_exact_size(config->output.keep_size).text : "all");
    print_reserve(config->output.keep_free, out);
    fprintf(out, "  writer: %s\n", config->output.force_pwrite ? "pwrite" : "auto");
    if (config->collector.older_threads)
        fprintf(out, "  compression_threads: %u\n", config->collector.older_threads - 1);
}

static void print_events(const struct config *config, FILE *out)
{
    fputs("events:\n", out);
    print_globs(out, "include", &config->events.include);
    print_globs(out, "exclude", &config->events.exclude);
    fprintf(out, "  start_paused: %s\n", config->events.start_paused ? "true" : "false");
    fprintf(out, "  arguments: %s\n", config->events.arguments ? "true" : "false");
    print_ranges(out, "  ranks: ", &config->events.ranks, "\n");
    print_ranges(out, "  cores: ", &config->events.cores, "\n");
}

static void print_counters(const struct config *config, FILE *out)
{
    fprintf(out, "counters:\n  sets:%s\n", config->counters.set_count ? "" : " []");
    for (size_t set = 0; set < config->counters.set_count; set++) {
        for (size_t i = 0; i < SHM_COUNTERS_PER_SET && *config->counters.sets[set][i]; i++) {
            fputs(i ? ", " : "    - [", out);
            print_quoted(out, config->counters.sets[set][i]);
        }
        fputs("]\n", out);
    }
    print_globs(out, "spans", &config->counters.spans);
    fprintf(out, "  rotate_interval: %s\n",
            units_exact_duration(config->counters.rotate_interval_ns).text);
}

static void print_sampling(const struct sampling_settings *sampling, FILE *out)
{
    fprintf(out, "sampling:\n  enabled: %s\n", sampling->enabled ? "true" : "false");
    fprintf(out, "  hertz: %u\n", sampling->hertz);
    fprintf(out, "  stack_size: %s\n", units_exact_size(sampling->stack_size).text);
    fprintf(out, "  switches: %s\n", sampling->switches ? "true" : "false");
}

static void print_idle_loops(const struct config *config, FILE *out)
{
    char globs[sizeof config->idle_loops], *rest = strcpy(globs, config->idle_loops);

    fputs("  idle_loops: [", out);
    while (rest && *rest) {
        fputs(rest == globs ? "" : ", ", out);
        print_quoted(out, strsep(&rest, "\n"));
    }
    fputs("]\n", out);
}

static void print_triggers(const struct trigger_settings *triggers, FILE *out)
{
    fprintf(out, "triggers:\n  spans:%s\n", triggers->span_count ? "" : " []");
    for (unsigned i = 0; i < triggers->span_count; i++) {
        fputs("    - {name: ", out);
        print_quoted(out, triggers->spans[i].name);
        fprintf(out, ", longer_than: %s}\n",
                units_exact_duration(triggers->spans[i].longer_than_ns).text);
    }
    fputs("  marks: [", out);
    for (unsigned i = 0; i < triggers->mark_count; i++) {
        fputs(i ? ", " : "", out);
        print_quoted(out, triggers->marks[i]);
    }
    fprintf(out, "]\n  signals: %s\n", triggers->signals ? "true" : "false");
    fprintf(out, "  slowdowns: %s\n", triggers->slowdowns ? "true" : "false");
    fprintf(out, "  hangs: %s\n", triggers->hangs ? "true" : "false");
    fprintf(out, "  before: %s\n", units_exact_duration(triggers->before_ns).text);
    fprintf(out, "  after: %s\n", units_exact_duration(triggers->after_ns).text);
    fprintf(out, "  keep_size: %s\n", units_exact_size(triggers->keep_size).text);
    print_text(out, "  directory", *triggers->directory ? triggers->directory : "auto");
}

void config_print(const struct config *config, FILE *out)
{
    print_text(out, "session", config->session);
    print_rings(config, out);
    print_collector(config, out);
    print_output(config, out);
    print_events(config, out);
    print_counters(config, out);
    print_sampling(&config->sampling, out);
    print_idle_loops(config, out);
    print_triggers(&config->triggers, out);
}
