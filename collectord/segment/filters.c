#include "collectord/segment/filters.h"

#include <xxhash.h>

#include "shm-layout/rules.h"

/* Too big for the stack. */
static struct shm_rules rules;

static void add_all(enum shm_action action, const struct config_globs *globs)
{
    for (size_t i = 0; i < globs->count; i++)
        shm_rules_add(&rules, action, globs->items[i]);
}

static uint64_t build(const struct config *config)
{
    rules.size = 0;
    if (config->events.include.count)
        shm_rules_add(&rules, SHM_EXCLUDE, "*");
    add_all(SHM_INCLUDE, &config->events.include);
    add_all(SHM_EXCLUDE, &config->events.exclude);
    if (config->counters.set_count)
        add_all(SHM_COUNT, &config->counters.spans);
    return XXH3_64bits(rules.text, rules.size);
}

static void install(struct shm_segment *segment, const struct config *config, bool paused)
{
    uint64_t hash = build(config);

    rules.paused = paused;
    shm_rules_install(segment, &rules);
    segment->header->settings.filter_hash = hash;
}

void filters_install(struct shm_segment *segment, const struct config *config)
{
    install(segment, config, config->events.start_paused);
}

void filters_reload(struct shm_segment *segment, const struct config *config)
{
    shm_rules_load(segment, &rules);
    install(segment, config, rules.paused);
}

bool filters_differ(const struct shm_segment *segment, const struct config *config)
{
    return build(config) != segment->header->settings.filter_hash;
}
