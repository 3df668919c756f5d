/*
 * Walks the file along the schema, and refuses with an exact line whatever does not fit.
 * The walk goes no deeper than the schema, which bounds nesting.
 */
#include "collectord/config/yaml.h"

#include <strings.h>
#include <yaml.h>

#define QUOTE_HINT "put a pattern that starts with *, &, ! or [ in quotes"

struct schema {
    const char *key;
    enum { TEXT, MAPPING, LIST, COUNTER_SETS } type;
    const struct schema *inner; /* A mapping's fields, up to an empty one, or a list's entry. */
    unsigned most;              /* Entries of a list. */
};

/* clang-format off */
#define KEY(name) {.key = #name}
#define PATTERNS(name) {#name, LIST, &text_schema, SHM_RULES_SIZE / 3}
#define SECTION(name) {.key = #name, .type = MAPPING, .inner = name##_fields}
/* clang-format on */

static const struct schema text_schema = {.type = TEXT};
static const struct schema core_size_fields[] = {KEY(cores), KEY(size), {0}};
static const struct schema core_size_schema = {.type = MAPPING, .inner = core_size_fields};

static const struct schema rings_fields[] = {
    KEY(size),    {"per_core", LIST, &core_size_schema, CONFIG_MAX_PER_CORE},
    KEY(on_full), KEY(wait_timeout),
    KEY(clock),   {0},
};

static const struct schema output_fields[] = {
    KEY(directory), KEY(flush_interval), KEY(rotate_size),         KEY(keep_size),
    KEY(keep_free), KEY(writer),         KEY(compression_threads), {0},
};

static const struct schema events_fields[] = {
    PATTERNS(include),
    PATTERNS(exclude),
    KEY(selection_file),
    KEY(start_paused),
    KEY(ranks),
    KEY(cores),
    {0},
};

static const struct schema counters_fields[] = {
    {.key = "sets", .type = COUNTER_SETS},
    PATTERNS(spans),
    KEY(rotate_interval),
    {0},
};

static const struct schema sampling_fields[] = {
    KEY(enabled), KEY(hertz), KEY(stack_size), KEY(switches), {0},
};

static const struct schema top_fields[] = {
    KEY(session),
    SECTION(rings),
    SECTION(output),
    SECTION(events),
    SECTION(counters),
    SECTION(sampling),
    {0},
};

struct walk {
    const struct config_file *file;
    yaml_parser_t parser;
    yaml_event_t event;
    struct config *config; /* Takes the counter sets. */
};

static size_t line_of(const struct walk *walk)
{
    return walk->event.start_mark.line + 1;
}

static const char *scalar_of(const struct walk *walk)
{
    return (const char *)walk->event.data.scalar.value;
}

static bool refuse(const struct walk *walk, const char *key, const char *problem)
{
    return config_file_fail(walk->file, line_of(walk), "%s%s%s", key, *key ? ": " : "", problem);
}

static bool refuse_syntax(const struct walk *walk)
{
    const yaml_parser_t *parser = &walk->parser;
    const char *problem = parser->problem ? parser->problem : "out of memory";
    const char *text = walk->file->text, *hint = "";
    size_t line = 1;

    if (parser->error == YAML_READER_ERROR) {
        for (size_t i = 0; i < parser->problem_offset && i < walk->file->size; i++)
            line += text[i] == '\n';
        return config_file_fail(walk->file, line, "%s; save the file as UTF-8 text", problem);
    }
    for (; line <= parser->problem_mark.line && strchr(text, '\n'); line++)
        text = strchr(text, '\n') + 1;
    if (text[strspn(text, " ")] == '\t')
        hint = "; indent with spaces, not tabs";
    else if (strncmp(text, "```", 3) == 0)
        hint = "; remove the ``` lines";
    else if (parser->context &&
             (strstr(parser->context, "alias") || strstr(parser->context, "tag")))
        hint = "; " QUOTE_HINT;
    if (!parser->context)
        return config_file_fail(walk->file, parser->problem_mark.line + 1, "not valid YAML: %s%s",
                                problem, hint);
    return config_file_fail(walk->file, parser->problem_mark.line + 1,
                            "not valid YAML: %s %s from line %zu%s", problem, parser->context,
                            parser->context_mark.line + 1, hint);
}

static bool advance(struct walk *walk)
{
    const yaml_event_t *event = &walk->event;

    yaml_event_delete(&walk->event);
    if (!yaml_parser_parse(&walk->parser, &walk->event))
        return refuse_syntax(walk);
    bool is_scalar = event->type == YAML_SCALAR_EVENT;
    if (event->type == YAML_ALIAS_EVENT ||
        (is_scalar && (event->data.scalar.anchor || event->data.scalar.tag)))
        return refuse(walk, "", "YAML aliases, anchors and tags are not supported; " QUOTE_HINT);
    if (is_scalar && strlen(scalar_of(walk)) != event->data.scalar.length)
        return refuse(walk, "", "the text holds a zero byte");
    return true;
}

static bool is_empty(const struct walk *walk)
{
    static const char *const spellings[] = {"", "~", "null", "Null", "NULL", NULL};

    if (walk->event.type != YAML_SCALAR_EVENT)
        return false;
    if (walk->event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE)
        return !*scalar_of(walk);
    for (const char *const *spelling = spellings; *spelling; spelling++)
        if (strcmp(scalar_of(walk), *spelling) == 0)
            return true;
    return false;
}

static bool refuse_key(const struct walk *walk, const char *parent, const char *problem,
                       const struct schema *fields)
{
    char known[256] = "";
    const char *key = walk->event.type == YAML_SCALAR_EVENT ? scalar_of(walk) : "...";
    const char *hint = "";

    for (const struct schema *field = fields; field->key; field++)
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s%s",
                 field == fields ? ""
                 : field[1].key  ? ", "
                                 : " or ",
                 field->key);
    if (*key >= '0' && *key <= '9')
        hint = "; inside braces, put a list of cores in quotes";
    else if (strstr(key, "\u00a0"))
        hint = "; the line has a no-break space";
    else if (strpbrk(key, ":="))
        hint = "; write a colon and a space after each key";
    else if (strchr(key, '.'))
        hint = "; write each part of a dotted key on its own, further indented line";
    return config_file_fail(walk->file, line_of(walk), "%s%s%.80s: %s; expected %s%s", parent,
                            *parent ? "." : "", key, problem, known, hint);
}

static struct setting *add_part(struct setting *whole, const char *name)
{
    /* The list doubles whenever its length is a power of two. */
    if ((whole->count & (whole->count - 1)) == 0)
        whole->parts = reallocarray(whole->parts, 2 * whole->count + 1, sizeof *whole->parts);
    if (!whole->parts)
        out_of_memory();
    whole->parts[whole->count] = (struct setting){.file = whole->file, .name = name};
    return &whole->parts[whole->count++];
}

static bool walk_value(struct walk *walk, struct setting *setting, const struct schema *schema);

static bool walk_mapping(struct walk *walk, struct setting *section, const struct schema *fields)
{
    const char *key = section->key;

    if (walk->event.type != YAML_MAPPING_START_EVENT)
        return refuse_key(walk, key, "not a \"key: value\" line", fields);
    while (advance(walk)) {
        const struct schema *field = fields;

        if (walk->event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (walk->event.type != YAML_SCALAR_EVENT)
            return refuse_key(walk, key, "not a key", fields);
        while (field->key && strcasecmp(field->key, scalar_of(walk)) != 0)
            field++;
        if (!field->key)
            return refuse_key(walk, key, "unknown key", fields);

        struct setting twin = setting_in(*section, field->key);
        if (twin.name)
            return refuse(walk, twin.key, "the key appears twice");

        struct setting *part = add_part(section, field->key);
        snprintf(part->key, sizeof part->key, "%.40s%s%.20s", key, *key ? "." : "", field->key);
        if (!advance(walk) || !walk_value(walk, part, field))
            return false;
    }
    return false;
}

static bool walk_list(struct walk *walk, struct setting *list, const struct schema *schema)
{
    if (walk->event.type != YAML_SEQUENCE_START_EVENT)
        return refuse(walk, list->key,
                      schema->inner == &text_schema
                          ? "expected a list, such as [\"solve*\", \"io_*\"]"
                          : "expected a list, such as [{cores: \"0,2-3\", size: 32MiB}]");
    for (unsigned count = 0; advance(walk); count++) {
        if (walk->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (count == schema->most)
            return config_file_fail(walk->file, line_of(walk),
                                    "%s: more than the limit of %u entries", list->key, count);

        struct setting *part = add_part(list, NULL);
        snprintf(part->key, sizeof part->key, "%.40s[%u]", list->key, count);
        if (!walk_value(walk, part, schema->inner))
            return false;
    }
    return false;
}

#define SETS_HINT "expected a list of lists, such as [[PAPI_TOT_CYC, PAPI_TOT_INS]]"

static bool walk_counter_set(struct walk *walk, const char *key,
                             char names[SHM_COUNTERS_PER_SET][SHM_COUNTER_NAME_SIZE])
{
    if (walk->event.type != YAML_SEQUENCE_START_EVENT)
        return refuse(walk, key, SETS_HINT);
    for (size_t count = 0; advance(walk); count++) {
        if (walk->event.type == YAML_SEQUENCE_END_EVENT)
            return count > 0 || refuse(walk, key, "a set is empty");
        if (walk->event.type != YAML_SCALAR_EVENT || is_empty(walk))
            return refuse(walk, key, SETS_HINT);
        if (count == SHM_COUNTERS_PER_SET)
            return config_file_fail(walk->file, line_of(walk),
                                    "%s: a set has more than the limit of %zu counters", key,
                                    count);
        if (walk->event.data.scalar.length >= SHM_COUNTER_NAME_SIZE)
            return config_file_fail(walk->file, line_of(walk),
                                    "%s: a name is longer than the limit of %d bytes", key,
                                    SHM_COUNTER_NAME_SIZE - 1);
        if (strpbrk(scalar_of(walk), " \t\n"))
            return refuse(walk, key, "a name has a blank in it; separate counters with commas");
        for (size_t i = 0; i < count; i++)
            if (strcasecmp(names[i], scalar_of(walk)) == 0)
                return config_file_fail(walk->file, line_of(walk), "%s: %s is twice in one set",
                                        key, names[i]);
        strcpy(names[count], scalar_of(walk));
    }
    return false;
}

static bool walk_counter_sets(struct walk *walk, const char *key)
{
    if (walk->event.type != YAML_SEQUENCE_START_EVENT)
        return refuse(walk, key, SETS_HINT);
    for (size_t count = 0; advance(walk); count++) {
        if (walk->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (count == SHM_MAX_COUNTER_SETS)
            return config_file_fail(walk->file, line_of(walk),
                                    "%s: more than the limit of %zu sets", key, count);
        if (!walk_counter_set(walk, key, walk->config->counters.sets[count]))
            return false;
        walk->config->counters.set_count = count + 1;
    }
    return false;
}

static bool walk_value(struct walk *walk, struct setting *setting, const struct schema *schema)
{
    const char *key = setting->key;

    setting->line = line_of(walk);
    /* A section whose lines are all commented out is as good as absent. */
    if (is_empty(walk))
        return (schema->type != TEXT && schema != &core_size_schema) ||
               refuse(walk, key, "it has no value; give one, or leave it out");
    switch (schema->type) {
    case MAPPING:
        return walk_mapping(walk, setting, schema->inner);
    case LIST:
        return walk_list(walk, setting, schema);
    case COUNTER_SETS:
        return walk_counter_sets(walk, key);
    default:
        if (walk->event.type != YAML_SCALAR_EVENT)
            return refuse(walk, key,
                          "expected one value, not a list or keys; put text with commas or "
                          "brackets in quotes, as in \"0,2-3\"");
        if (walk->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
            (strncmp(scalar_of(walk), "\u201c", 3) == 0 ||
             strncmp(scalar_of(walk), "\u2018", 3) == 0))
            return refuse(walk, key, "it has curly quotes; type straight ones");
        if (!(setting->text = strdup(scalar_of(walk))))
            out_of_memory();
        return true;
    }
}

static bool walk_documents(struct walk *walk, struct setting *top)
{
    for (unsigned documents = 0; advance(walk);) {
        if (walk->event.type == YAML_STREAM_END_EVENT)
            return true;
        if (walk->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if (!advance(walk))
            return false;
        documents++;
        if (is_empty(walk))
            continue;
        if (documents > 1)
            return refuse(walk, "", "this is a second YAML document; remove the \"---\" above it");
        if (!walk_mapping(walk, top, top_fields))
            return false;
    }
    return false;
}

bool config_yaml_load(struct setting *top, struct config *config)
{
    struct walk walk = {.file = top->file, .config = config};

    if (!yaml_parser_initialize(&walk.parser))
        out_of_memory();
    yaml_parser_set_input_string(&walk.parser, (const unsigned char *)walk.file->text,
                                 walk.file->size);
    bool fits = walk_documents(&walk, top);
    yaml_event_delete(&walk.event);
    yaml_parser_delete(&walk.parser);
    return fits;
}

void config_yaml_free(struct setting *top)
{
    for (size_t i = 0; i < top->count; i++)
        config_yaml_free(&top->parts[i]);
    free(top->parts);
    free(top->text);
}

struct setting setting_in(struct setting section, const char *name)
{
    for (size_t i = 0; i < section.count; i++)
        if (strcmp(section.parts[i].name, name) == 0)
            return section.parts[i];
    return (struct setting){.file = section.file};
}
