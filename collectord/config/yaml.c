/*
 * libcyaml loads the file. Its positions are wrong for unknown and repeated keys, so libyaml first
 * walks the file along the same schema, and refuses with an exact line whatever does not fit.
 * The walk goes no deeper than the schema, which bounds nesting.
 */
#include "collectord/config/yaml.h"

#include <cyaml/cyaml.h>
#include <strings.h>
#include <yaml.h>

#define OR_EMPTY (CYAML_FLAG_OPTIONAL | CYAML_FLAG_POINTER_NULL_STR)
#define TEXT(type, key)                                                                            \
    CYAML_FIELD_STRING_PTR(#key, CYAML_FLAG_OPTIONAL, struct type, key, 0, CYAML_UNLIMITED)
#define LIST(type, key, entry, most)                                                               \
    CYAML_FIELD_SEQUENCE(#key, OR_EMPTY, struct type, key, entry, 0, most)
#define SECTION(key) CYAML_FIELD_MAPPING_PTR(#key, OR_EMPTY, struct yaml_config, key, key##_fields)

#define QUOTE_HINT "put a pattern that starts with *, &, ! or [ in quotes"

static const cyaml_schema_value_t text_schema = {
    CYAML_VALUE_STRING(CYAML_FLAG_POINTER, char, 0, CYAML_UNLIMITED),
};

static const cyaml_schema_field_t core_size_fields[] = {
    TEXT(yaml_core_size, cores),
    TEXT(yaml_core_size, size),
    CYAML_FIELD_END,
};

static const cyaml_schema_value_t core_size_schema = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_DEFAULT, struct yaml_core_size, core_size_fields),
};

static const cyaml_schema_field_t rings_fields[] = {
    TEXT(yaml_rings, size),    LIST(yaml_rings, per_core, &core_size_schema, CONFIG_MAX_PER_CORE),
    TEXT(yaml_rings, on_full), TEXT(yaml_rings, wait_timeout),
    TEXT(yaml_rings, clock),   CYAML_FIELD_END,
};

static const cyaml_schema_field_t collector_fields[] = {
    TEXT(yaml_collector, threads),
    TEXT(yaml_collector, cores),
    CYAML_FIELD_END,
};

static const cyaml_schema_field_t output_fields[] = {
    TEXT(yaml_output, directory),           TEXT(yaml_output, flush_interval),
    TEXT(yaml_output, rotate_size),         TEXT(yaml_output, keep_size),
    TEXT(yaml_output, keep_free),           TEXT(yaml_output, writer),
    TEXT(yaml_output, compression_threads), CYAML_FIELD_END,
};

static const cyaml_schema_field_t events_fields[] = {
    LIST(yaml_events, include, &text_schema, SHM_RULES_SIZE / 3),
    LIST(yaml_events, exclude, &text_schema, SHM_RULES_SIZE / 3),
    TEXT(yaml_events, selection_file),
    TEXT(yaml_events, start_paused),
    TEXT(yaml_events, arguments),
    TEXT(yaml_events, ranks),
    TEXT(yaml_events, cores),
    CYAML_FIELD_END,
};

static const cyaml_schema_field_t counters_fields[] = {
    /* libcyaml cannot hold lists of lists that differ in length, so the walk takes these. */
    CYAML_FIELD_IGNORE("sets", CYAML_FLAG_OPTIONAL),
    LIST(yaml_counters, spans, &text_schema, SHM_RULES_SIZE / 3),
    TEXT(yaml_counters, rotate_interval),
    CYAML_FIELD_END,
};

static const cyaml_schema_field_t sampling_fields[] = {
    TEXT(yaml_sampling, enabled),
    TEXT(yaml_sampling, hertz),
    TEXT(yaml_sampling, stack_size),
    TEXT(yaml_sampling, switches),
    LIST(yaml_sampling, idle_loops, &text_schema, STREAM_IDLE_LOOPS_SIZE / 2),
    CYAML_FIELD_END,
};

static const cyaml_schema_field_t span_trigger_fields[] = {
    TEXT(yaml_span_trigger, name),
    TEXT(yaml_span_trigger, longer_than),
    CYAML_FIELD_END,
};

static const cyaml_schema_value_t span_trigger_schema = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_DEFAULT, struct yaml_span_trigger, span_trigger_fields),
};

static const cyaml_schema_field_t triggers_fields[] = {
    LIST(yaml_triggers, spans, &span_trigger_schema, TRIGGERS_MAX_GLOBS),
    LIST(yaml_triggers, marks, &text_schema, TRIGGERS_MAX_GLOBS),
    TEXT(yaml_triggers, signals),
    TEXT(yaml_triggers, slowdowns),
    TEXT(yaml_triggers, hangs),
    TEXT(yaml_triggers, before),
    TEXT(yaml_triggers, after),
    TEXT(yaml_triggers, keep_size),
    TEXT(yaml_triggers, directory),
    CYAML_FIELD_END,
};

static const cyaml_schema_field_t top_fields[] = {
    TEXT(yaml_config, session),
    SECTION(rings),
    SECTION(collector),
    SECTION(output),
    SECTION(events),
    SECTION(counters),
    SECTION(sampling),
    SECTION(triggers),
    CYAML_FIELD_END,
};

static const cyaml_schema_value_t top_schema = {
    CYAML_VALUE_MAPPING(CYAML_FLAG_POINTER_NULL_STR, struct yaml_config, top_fields),
};

static const cyaml_config_t library_settings = {
    .mem_fn = cyaml_mem,
    .log_level = CYAML_LOG_ERROR,
    .flags = CYAML_CFG_NO_ALIAS | CYAML_CFG_CASE_INSENSITIVE,
};

struct walk {
    const struct config_file *file;
    yaml_parser_t parser;
    yaml_event_t event;
    bool has_settings;
    struct config *config; /* Takes the counter sets, if not NULL. */
    const char *wanted_key;
    size_t wanted_line;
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
                       const cyaml_schema_field_t *fields)
{
    char known[256] = "";
    const char *key = walk->event.type == YAML_SCALAR_EVENT ? scalar_of(walk) : "...";
    const char *hint = "";

    for (const cyaml_schema_field_t *field = fields; field->key; field++)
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

static bool walk_value(struct walk *walk, const char *key, const cyaml_schema_value_t *schema);

static bool walk_mapping(struct walk *walk, const char *key, const cyaml_schema_field_t *fields)
{
    unsigned seen = 0;

    if (walk->event.type != YAML_MAPPING_START_EVENT)
        return refuse_key(walk, key, "not a \"key: value\" line", fields);
    while (advance(walk)) {
        const cyaml_schema_field_t *field = fields;
        char child[CONFIG_KEY_SIZE];

        if (walk->event.type == YAML_MAPPING_END_EVENT)
            return true;
        if (walk->event.type != YAML_SCALAR_EVENT)
            return refuse_key(walk, key, "not a key", fields);
        while (field->key && strcasecmp(field->key, scalar_of(walk)) != 0)
            field++;
        if (!field->key)
            return refuse_key(walk, key, "unknown key", fields);
        snprintf(child, sizeof child, "%.40s%s%.20s", key, *key ? "." : "", field->key);
        if (seen & 1u << (field - fields))
            return refuse(walk, child, "the key appears twice");
        seen |= 1u << (field - fields);
        if (!advance(walk) || !walk_value(walk, child, &field->value))
            return false;
    }
    return false;
}

static const char *list_hint(const cyaml_schema_value_t *entry)
{
    if (entry == &core_size_schema)
        return "expected a list, such as [{cores: \"0,2-3\", size: 32MiB}]";
    if (entry == &span_trigger_schema)
        return "expected a list, such as [{name: \"solve*\", longer_than: 2s}]";
    return "expected a list, such as [\"solve*\", \"io_*\"]";
}

static bool walk_list(struct walk *walk, const char *key, const cyaml_schema_value_t *schema)
{
    if (walk->event.type != YAML_SEQUENCE_START_EVENT)
        return refuse(walk, key, list_hint(schema->sequence.entry));
    for (unsigned count = 0; advance(walk); count++) {
        char child[CONFIG_KEY_SIZE];

        if (walk->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (count == schema->sequence.max)
            return config_file_fail(walk->file, line_of(walk),
                                    "%s: more than the limit of %u entries", key, count);
        snprintf(child, sizeof child, "%.40s[%u]", key, count);
        if (!walk_value(walk, child, schema->sequence.entry))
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
        char names[SHM_COUNTERS_PER_SET][SHM_COUNTER_NAME_SIZE] = {{0}};

        if (walk->event.type == YAML_SEQUENCE_END_EVENT)
            return true;
        if (count == SHM_MAX_COUNTER_SETS)
            return config_file_fail(walk->file, line_of(walk),
                                    "%s: more than the limit of %zu sets", key, count);
        if (!walk_counter_set(walk, key, names))
            return false;
        if (walk->config) {
            memcpy(walk->config->counters.sets[count], names, sizeof names);
            walk->config->counters.set_count = count + 1;
        }
    }
    return false;
}

static bool walk_value(struct walk *walk, const char *key, const cyaml_schema_value_t *schema)
{
    if (walk->wanted_key && strcmp(key, walk->wanted_key) == 0)
        walk->wanted_line = line_of(walk);
    /* A section whose lines are all commented out is as good as absent. */
    if (is_empty(walk))
        return (schema->type != CYAML_STRING && schema != &core_size_schema &&
                schema != &span_trigger_schema) ||
               refuse(walk, key, "it has no value; give one, or leave it out");
    switch (schema->type) {
    case CYAML_MAPPING:
        return walk_mapping(walk, key, schema->mapping.fields);
    case CYAML_SEQUENCE:
        return walk_list(walk, key, schema);
    case CYAML_IGNORE:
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
        return true;
    }
}

static bool walk_documents(struct walk *walk)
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
        walk->has_settings = true;
        if (!walk_value(walk, "", &top_schema))
            return false;
    }
    return false;
}

static bool walk_file(struct walk *walk)
{
    if (!yaml_parser_initialize(&walk->parser))
        out_of_memory();
    yaml_parser_set_input_string(&walk->parser, (const unsigned char *)walk->file->text,
                                 walk->file->size);
    bool fits = walk_documents(walk);
    yaml_event_delete(&walk->event);
    yaml_parser_delete(&walk->parser);
    return fits;
}

bool config_yaml_load(const struct config_file *file, struct yaml_config **loaded,
                      struct config *config)
{
    struct walk walk = {.file = file, .config = config};

    *loaded = NULL;
    if (!walk_file(&walk))
        return false;
    if (!walk.has_settings)
        return true;
    cyaml_err_t result = cyaml_load_data((const uint8_t *)file->text, file->size, &library_settings,
                                         &top_schema, (cyaml_data_t **)loaded, NULL);
    return result == CYAML_OK || config_file_fail(file, 0, "%s", cyaml_strerror(result));
}

void config_yaml_free(struct yaml_config *loaded)
{
    cyaml_free(&library_settings, &top_schema, loaded, 0);
}

size_t config_yaml_line(const struct config_file *file, const char *key)
{
    struct walk walk = {.file = file, .wanted_key = key};

    walk_file(&walk);
    return walk.wanted_line;
}
