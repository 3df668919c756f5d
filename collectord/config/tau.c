#include "collectord/config/tau.h"

#include <ctype.h>
#include <stdio.h>

#define BOM "\ufeff"
#define BUT_PYTHON ", except relative paths that end in .py, as other events have no source file"

enum section { OUTSIDE, INCLUDE, EXCLUDE, FILE_INCLUDE, FILE_EXCLUDE, INSTRUMENT, SECTION_COUNT };

static const struct {
    const char *keyword;
    const char *why_ignored;
} sections[SECTION_COUNT] = {
    [OUTSIDE] = {"", "text outside any section"},
    [INCLUDE] = {"INCLUDE_LIST", NULL},
    [EXCLUDE] = {"EXCLUDE_LIST", NULL},
    [FILE_INCLUDE] = {"FILE_INCLUDE_LIST", "FILE_INCLUDE_LIST" BUT_PYTHON},
    [FILE_EXCLUDE] = {"FILE_EXCLUDE_LIST", "FILE_EXCLUDE_LIST" BUT_PYTHON},
    [INSTRUMENT] = {"INSTRUMENT_SECTION", "INSTRUMENT_SECTION, which rewrites source code"},
};

struct selection {
    const struct config_file *file;
    struct config *config;
    size_t line;
    enum section section;
    bool noticed[SECTION_COUNT];
    bool noticed_signature;
    bool has_section;
};

static char *trim_end(char *text)
{
    for (char *end = text + strlen(text); end > text && isspace((unsigned char)end[-1]);)
        *--end = '\0';
    return text;
}

static enum section keyword_after(const char *prefix, const char *line)
{
    if (strncmp(line, prefix, strlen(prefix)) == 0)
        for (enum section section = INCLUDE; section < SECTION_COUNT; section++)
            if (strcmp(line + strlen(prefix), sections[section].keyword) == 0)
                return section;
    return OUTSIDE;
}

static void translate(const char *pattern, char *glob)
{
    for (; *pattern; pattern++) {
        if (strchr("*[\\", *pattern))
            *glob++ = '\\';
        *glob++ = *pattern == '#' ? '*' : *pattern;
    }
    *glob = '\0';
}

static bool names_python_file(const char *line)
{
    const char *path = line + (*line == '"');
    const size_t length = strcspn(path, "\"");

    return *path != '/' && length >= 3 && strncmp(path + length - 3, ".py", 3) == 0;
}

/* A Python function is named "NAME (FILE:LINE)". Unlike the other patterns, a file's is a glob. */
static bool add_python_file(struct selection *selection, const char *pattern)
{
    struct config *config = selection->config;
    struct config_globs *globs =
        selection->section == FILE_INCLUDE ? &config->events.include : &config->events.exclude;
    char glob[SHM_MAX_NAME_BYTES + 16], problem[TRACE_ERROR_SIZE];

    if (strncmp(pattern, "*/", 2) == 0 || strncmp(pattern, "./", 2) == 0)
        pattern += 2;
    for (int is_in_folder = 0; is_in_folder <= 1; is_in_folder++) {
        snprintf(glob, sizeof glob, "* (%s%s:*)", is_in_folder ? "*/" : "", pattern);
        if (!config_add_glob(config, globs, glob, problem))
            return config_file_fail(selection->file, selection->line, "%s", problem);
    }
    return true;
}

static bool lists_files(enum section section)
{
    return section == FILE_INCLUDE || section == FILE_EXCLUDE;
}

static bool add_pattern(struct selection *selection, char *pattern)
{
    struct config *config = selection->config;
    struct config_globs *globs =
        selection->section == INCLUDE ? &config->events.include : &config->events.exclude;
    char in_any_folder[2 * SHM_MAX_NAME_BYTES + 3] = "*/";
    char *glob = in_any_folder + 2, problem[TRACE_ERROR_SIZE];

    if (*pattern == '"') {
        char *closing = strchr(++pattern, '"');

        if (!closing)
            return config_file_fail(selection->file, selection->line, "the quote is not closed");
        *closing = '\0';
        trim_end(pattern);
    }
    if (!*pattern || strlen(pattern) > SHM_MAX_NAME_BYTES)
        return config_file_fail(selection->file, selection->line,
                                "expected a pattern of 1 to %d bytes", SHM_MAX_NAME_BYTES);
    if (lists_files(selection->section))
        return add_python_file(selection, pattern);
    if (!selection->noticed_signature && strchr(pattern, '(') &&
        strcspn(pattern, " ") < strcspn(pattern, "(")) {
        config_file_notice(selection->file, selection->line,
                           "this looks like a signature; patterns are matched against names as "
                           "`corering print` shows them");
        selection->noticed_signature = true;
    }

    translate(pattern, glob);
    /* TAU compares a pattern that has no slash with what follows the name's last slash. */
    const bool is_whole_name = *pattern == '#' || strchr(pattern, '/');
    return (config_add_glob(config, globs, glob, problem) &&
            (is_whole_name || config_add_glob(config, globs, in_any_folder, problem))) ||
           config_file_fail(selection->file, selection->line, "%s", problem);
}

static bool parse_line(struct selection *selection, char *line)
{
    enum section opens = keyword_after("BEGIN_", line), closes = keyword_after("END_", line);
    enum section section = selection->section;

    if (!*line || *line == '#')
        return true;
    if (opens || closes) {
        if (closes != section && section != OUTSIDE)
            return config_file_fail(selection->file, selection->line, "expected END_%s before %s",
                                    sections[section].keyword, line);
        if (closes != section)
            return config_file_fail(selection->file, selection->line, "%s has no BEGIN_%s", line,
                                    sections[closes].keyword);
        selection->section = opens;
        selection->has_section = true;
        return true;
    }
    if (!sections[section].why_ignored || (lists_files(section) && names_python_file(line)))
        return add_pattern(selection, line);
    if (!selection->noticed[section])
        config_file_notice(selection->file, selection->line, "ignoring %s",
                           sections[section].why_ignored);
    selection->noticed[section] = true;
    return true;
}

bool config_tau_parse(struct config_file *file, struct config *config)
{
    struct selection selection = {.file = file, .config = config, .line = 1};
    char *line = file->text;

    if (strlen(file->text) != file->size)
        return config_file_fail(file, 0, "the file has zero bytes in it; save it as UTF-8 text");
    if (strncmp(line, BOM, strlen(BOM)) == 0)
        line += strlen(BOM);
    for (; *line; selection.line++) {
        char *end = line + strcspn(line, "\r\n");
        char *next = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');

        *end = '\0';
        if (!parse_line(&selection, trim_end(line + strspn(line, " \t\f\v"))))
            return false;
        line = next;
    }
    if (selection.noticed[OUTSIDE] && !selection.has_section)
        return config_file_fail(file, 0,
                                "not a TAU selection file; expected a line such as "
                                "BEGIN_EXCLUDE_LIST, in capitals");
    return true;
}
