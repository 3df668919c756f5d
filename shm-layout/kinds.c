#include "shm-layout/kinds.h"

#define BLANKS " \t\r\n"

#define KIND_TEXT(id, text) (text),
const char *const shm_builtin_kinds[SHM_BUILTIN_KINDS] = {SHM_FOR_EACH_KIND(KIND_TEXT)};

static bool spans_are_equal(struct shm_span a, struct shm_span b)
{
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

static char type_letter(struct shm_span word)
{
    static const struct {
        const char *name;
        char letter;
    } types[] = {{"int", 'i'},     {"uint", 'u'}, {"float", 'f'},
                 {"address", 'a'}, {"time", 't'}, {"text", 's'}};

    for (size_t i = 0; i < sizeof types / sizeof *types; i++)
        if (spans_are_equal(word, (struct shm_span){types[i].name, strlen(types[i].name)}))
            return types[i].letter;
    return 0;
}

bool shm_next_label(const char **labels, int64_t *value, struct shm_span *text)
{
    const char *at = *labels + strspn(*labels, BLANKS);
    bool negative = *at == '-';
    size_t digits = strspn(at += negative, "0123456789");
    uint64_t magnitude = 0;

    if (digits == 0 || digits > 19)
        return false;
    while (digits--)
        magnitude = magnitude * 10 + (uint64_t)(*at++ - '0');
    at += strspn(at, BLANKS);
    if (*at++ != '=')
        return false;
    at += strspn(at, BLANKS);
    *value = (int64_t)(negative ? -magnitude : magnitude);
    *text = (struct shm_span){at, strcspn(at, ",}")};
    at += text->length;
    *labels = at + (*at == ',');
    return true;
}

static const char *parse_labels(const char **at, struct shm_field *field)
{
    int64_t value;
    struct shm_span text;

    if (field->type != 'i' && field->type != 'u')
        return "only int and uint fields have labels";
    field->labels = ++*at;
    while (shm_next_label(at, &value, &text))
        continue;
    return *(*at)++ == '}' ? NULL : "labels are written {0=one text,1=another}";
}

static const char *parse_field(const char **at, struct shm_field *field)
{
    /* The last colon counts: PAPI's names have colons of their own. */
    size_t length = strcspn(*at, BLANKS "{");
    const char *colon = memrchr(*at, ':', length);

    if (!colon || colon == *at)
        return "a field is written NAME:TYPE";
    field->name = (struct shm_span){*at, colon - *at};
    *at += length;
    field->type = type_letter((struct shm_span){colon + 1, *at - colon - 1});
    field->labels = NULL;
    if (!field->type)
        return "the types are int, uint, float, address, time and text, and blanks separate fields";
    return **at == '{' ? parse_labels(at, field) : NULL;
}

const char *shm_parse_kind(const char *text, struct shm_schema *schema)
{
    schema->name = (struct shm_span){text, strcspn(text, BLANKS)};
    schema->field_count = 0;
    text += schema->name.length;
    while (*(text += strspn(text, BLANKS))) {
        if (schema->field_count == SHM_MAX_FIELDS)
            return "there are too many fields";
        struct shm_field *field = &schema->fields[schema->field_count++];
        const char *fault = parse_field(&text, field);
        if (fault)
            return fault;
        for (const struct shm_field *earlier = schema->fields; earlier < field; earlier++)
            if (spans_are_equal(earlier->name, field->name))
                return "two fields have the same name";
    }
    return NULL;
}
