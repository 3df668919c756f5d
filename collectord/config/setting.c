#include "collectord/config/setting.h"

#include <stdlib.h>
#include <strings.h>

#include "collectord/config/yaml.h"

bool setting_says(struct setting setting, const char *word)
{
    return setting.text && strcasecmp(setting.text, word) == 0;
}

bool setting_refuse(struct setting setting, const char *problem)
{
    return config_file_fail(setting.file, config_yaml_line(setting.file, setting.key),
                            "%s: \"%.80s\": %s", setting.key, setting.text, problem);
}

bool setting_refuse_range(struct setting setting, struct units_text least, struct units_text most)
{
    char problem[128];

    snprintf(problem, sizeof problem, "expected %s to %s", least.text, most.text);
    return setting_refuse(setting, problem);
}

bool setting_refuse_below(struct setting setting, const char *what, uint64_t least)
{
    char problem[96];

    snprintf(problem, sizeof problem, "expected at least %s%s", what, units_size(least).text);
    return setting_refuse(setting, problem);
}

bool setting_choice(struct setting setting, const char *usual, const char *other, bool *is_other)
{
    char problem[64];

    *is_other = setting_says(setting, other);
    snprintf(problem, sizeof problem, "expected %s or %s", usual, other);
    return !setting.text || *is_other || setting_says(setting, usual) ||
           setting_refuse(setting, problem);
}

bool setting_boolean(struct setting setting, bool *value)
{
    *value = setting_says(setting, "yes") || setting_says(setting, "on");
    return *value || setting_says(setting, "no") || setting_says(setting, "off") ||
           setting_choice(setting, "false", "true", value);
}

bool setting_size(struct setting setting, uint64_t *bytes)
{
    char problem[TRACE_ERROR_SIZE];

    return !setting.text || units_parse_size(setting.text, bytes, problem) ||
           setting_refuse(setting, problem);
}

bool setting_duration(struct setting setting, bool may_be_zero, uint64_t *ns)
{
    char problem[TRACE_ERROR_SIZE];

    if (setting.text && !units_parse_duration(setting.text, ns, problem))
        return setting_refuse(setting, problem);
    return (*ns >= MILLISECOND && *ns <= DAY) || (may_be_zero && *ns == 0) ||
           setting_refuse_range(setting, units_duration(MILLISECOND), units_duration(DAY));
}

bool setting_ranges(struct setting setting, struct config_ranges *ranges)
{
    char problem[TRACE_ERROR_SIZE];

    return !setting.text || setting_says(setting, "all") ||
           units_parse_ranges(setting.text, ranges->items, SHM_MAX_RANGES, &ranges->count,
                              problem) ||
           setting_refuse(setting, problem);
}

bool setting_cores(struct setting setting, struct config_ranges *cores)
{
    if (!setting_ranges(setting, cores))
        return false;
    for (size_t i = 0; i < cores->count; i++)
        if (cores->items[i].last >= SHM_MAX_CORES) {
            char problem[64];

            snprintf(problem, sizeof problem, "expected cores from 0 to %d", SHM_MAX_CORES - 1);
            return setting_refuse(setting, problem);
        }
    return true;
}

bool setting_path(struct setting setting, const char *base, int base_length, char path[PATH_MAX])
{
    const char *rest = setting.text;

    if (!rest)
        return true;
    if (strncmp(rest, "~/", 2) == 0) {
        base = getenv("HOME");
        if (!base || !*base)
            return setting_refuse(setting, "HOME is not set; give the full path");
        base_length = (int)strlen(base);
        rest++;
    } else if (*rest == '~' || *rest == '$') {
        return setting_refuse(setting, "only a leading ~/ is expanded; give the full path");
    } else if (*rest == '/') {
        base_length = 0;
    }
    return snprintf(path, PATH_MAX, "%.*s%s", base_length, base, rest) < PATH_MAX ||
           setting_refuse(setting, "the path is too long");
}
