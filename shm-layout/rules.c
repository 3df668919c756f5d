#include "shm-layout/rules.h"

#include "shm-layout/mirrors.h"
#include "shm-layout/table.h"

enum { MAX_JUDGEMENTS = 100 };

static const char *next_character(const char *text)
{
    do
        text++;
    while ((*text & 0xc0) == 0x80);
    return text;
}

/* Returns what follows the set that starts at `glob`, or NULL if it is never closed. */
static const char *match_set(const char *glob, const char *end, unsigned char byte, bool *matched)
{
    bool negated = ++glob < end && (*glob == '!' || *glob == '^'), found = false;

    glob += negated;
    for (const char *first = glob; glob < end; glob++) {
        unsigned char low = *glob, high = low;

        if (low == ']' && glob > first) {
            *matched = found != negated;
            return glob + 1;
        }
        if (end - glob > 2 && glob[1] == '-' && glob[2] != ']') {
            glob += 2;
            high = *glob;
        }
        found |= low <= byte && byte <= high;
    }
    return NULL;
}

/* Takes one character of `*text` with the element at `glob`. Returns the next element, or NULL. */
static const char *match_element(const char *glob, const char *end, const char **text)
{
    bool matched = true;
    const char *after = *glob == '?'   ? glob + 1
                        : *glob == '[' ? match_set(glob, end, **text, &matched)
                                       : NULL;

    if (after) {
        *text = next_character(*text);
        return matched ? after : NULL;
    }
    glob += *glob == '\\' && glob + 1 < end;
    return *glob == *(*text)++ ? glob + 1 : NULL;
}

/* The glob has an end of its own, because its zero could be overwritten while it is read. */
static bool matches(const char *glob, const char *end, const char *text)
{
    const char *after_star = NULL, *star_text = NULL;

    while (*text) {
        if (glob < end && *glob == '*') {
            after_star = ++glob;
            star_text = text;
            if (glob == end)
                return true;
            continue;
        }
        glob = glob < end ? match_element(glob, end, &text) : NULL;
        if (!glob) {
            if (!after_star)
                return false;
            glob = after_star;
            text = star_text = next_character(star_text);
        }
    }
    while (glob < end && *glob == '*')
        glob++;
    return glob == end;
}

/* A pattern may spell the Fortran procedure solver::step as gfortran does: __solver_MOD_step. */
static bool matches_as_fortran_symbol(const char *glob, const char *end, const char *text)
{
    static const char mark[] = "_MOD_";
    const char *colons = memmem(glob, end - glob, mark, strlen(mark)) ? strstr(text, "::") : NULL;
    char symbol[SHM_MAX_NAME_BYTES + sizeof "__" + sizeof mark];

    if (!colons || strlen(text) > SHM_MAX_NAME_BYTES)
        return false;
    stpcpy(stpcpy(mempcpy(stpcpy(symbol, "__"), text, colons - text), mark), colons + 2);
    return matches(glob, end, symbol);
}

/* A pattern may leave out the place at the end of a name such as "step (solver.py:12)". */
static __attribute__((noinline)) bool matches_without_place(const char *glob, const char *end,
                                                            const char *text)
{
    const char *colon = strrchr(text, ':'), *place = strstr(text, " (");
    const size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
    char plain[SHM_MAX_NAME_BYTES + 1];

    if (!digits || strcmp(colon + 1 + digits, ")") != 0 || !place ||
        place - text > SHM_MAX_NAME_BYTES)
        return false;
    *(char *)mempcpy(plain, text, place - text) = '\0';
    return matches(glob, end, plain);
}

static bool matches_either(const char *glob, const char *end, const char *text, const char *plain)
{
    return matches(glob, end, text) ||
           (plain ? matches(glob, end, plain) : matches_without_place(glob, end, text)) ||
           matches_as_fortran_symbol(glob, end, plain ?: text);
}

/* NULL if it is the whole name. */
static const char *plain_part(const struct shm_name *name, char plain[SHM_MAX_NAME_BYTES + 1])
{
    *(char *)mempcpy(plain, name->text, name->plain_length) = '\0';
    return name->text[name->plain_length] ? plain : NULL;
}

bool shm_glob_matches_name(const char *glob, const struct shm_name *name)
{
    char plain[SHM_MAX_NAME_BYTES + 1];

    return matches_either(glob, glob + strlen(glob), name->text, plain_part(name, plain));
}

static const char *end_of(const struct shm_rules *rules)
{
    uint32_t size = SHM_ONCE(rules->size);

    return rules->text + (size < sizeof rules->text ? size : 0);
}

/* A pause apart. */
static enum shm_name_state verdict(const struct shm_rules *rules, const char *text,
                                   const char *plain)
{
    bool on = true, counted = false;

    for (const char *rule = rules->text, *end = end_of(rules); text && rule < end;) {
        char action = *rule++;
        const char *glob_end = rule + strnlen(rule, end - rule);

        if (action == SHM_COUNT)
            counted = counted || matches_either(rule, glob_end, text, plain);
        else if (on != (action == SHM_INCLUDE) && matches_either(rule, glob_end, text, plain))
            on = !on;
        rule = glob_end + 1;
    }
    return !on ? SHM_NAME_OFF : counted ? SHM_NAME_COUNTED : SHM_NAME_ON;
}

static const struct shm_rules *in_force(const struct shm_segment *segment)
{
    return &segment->rules[atomic_load(&segment->header->rules_epoch) & 1];
}

bool shm_is_paused(const struct shm_segment *segment)
{
    return SHM_ONCE(in_force(segment)->paused);
}

bool shm_rules_have(const struct shm_segment *segment, enum shm_action action)
{
    const struct shm_rules *rules = in_force(segment);

    for (const char *rule = rules->text, *end = end_of(rules); rule < end;
         rule += strnlen(rule, end - rule) + 1)
        if (*rule == (char)action)
            return true;
    return false;
}

bool shm_rules_add(struct shm_rules *rules, enum shm_action action, const char *glob)
{
    size_t size = strlen(glob) + 2, kept = 0;
    bool overrides_all = strcmp(glob, "*") == 0;

    for (size_t at = 0, length; at < rules->size; at += length) {
        const char *rule = rules->text + at;
        bool same_family = (*rule == SHM_COUNT) == (action == SHM_COUNT);

        length = strlen(rule) + 1;
        if (length > 1 && !(same_family && (overrides_all || strcmp(rule + 1, glob) == 0))) {
            memmove(rules->text + kept, rule, length);
            kept += length;
        }
    }
    rules->size = kept;
    if (kept + size >= sizeof rules->text)
        return false;
    rules->text[kept] = (char)action;
    memcpy(rules->text + kept + 1, glob, size - 1);
    rules->size += size;
    return true;
}

void shm_rules_judge(const struct shm_segment *segment, struct shm_entry *name, const char *text)
{
    /* [rules] Pairs with shm_rules_install(): either it sees this name, or we see its epoch. */
    uint32_t epoch = atomic_load(&segment->header->rules_epoch), judged_by;
    int judgements = 0;

    do {
        const struct shm_rules *rules = &segment->rules[epoch & 1];

        judged_by = epoch;
        atomic_store(&name->state, rules->paused ? SHM_NAME_OFF : verdict(rules, text, NULL));
        epoch = atomic_load(&segment->header->rules_epoch);
    } while (epoch != judged_by && ++judgements < MAX_JUDGEMENTS);
}

static bool judge(const struct shm_segment *segment, const struct shm_rules *rules, uint32_t id,
                  const struct shm_name *name)
{
    char plain[SHM_MAX_NAME_BYTES + 1];
    enum shm_name_state state =
        name ? verdict(rules, name->text, plain_part(name, plain)) : SHM_NAME_ON;

    atomic_store(&segment->names.entries[id].state, rules->paused ? SHM_NAME_OFF : state);
    return state == SHM_NAME_OFF;
}

bool shm_rules_judge_code(const struct shm_segment *segment, uint32_t id,
                          const struct shm_name *name)
{
    return judge(segment, in_force(segment), id, name);
}

void shm_rules_load(const struct shm_segment *segment, struct shm_rules *rules)
{
    *rules = *in_force(segment);
    atomic_signal_fence(memory_order_seq_cst);
    if (rules->size >= sizeof rules->text || (rules->size && rules->text[rules->size - 1]))
        rules->size = 0;
}

void shm_rules_install(const struct shm_segment *segment, const struct shm_rules *rules)
{
    uint32_t epoch = atomic_load(&segment->header->rules_epoch) + 1;
    struct shm_name name;

    segment->rules[epoch & 1] = *rules;
    /* [rules] Pairs with shm_rules_judge(). */
    atomic_store(&segment->header->rules_epoch, epoch);
    for (uint32_t id = 0, count = shm_table_count(&segment->names); id < count; id++)
        if (atomic_load(&segment->names.entries[id].size) &&
            !judge(segment, rules, id, shm_copy_name(segment, id, &name) ? &name : NULL))
            atomic_fetch_and(&segment->code_words[id], ~(uint32_t)SHM_CODE_STRUCK);
    shm_mirrors_update(segment);
}
