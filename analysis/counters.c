/* Counters and gauges over the whole selection, and what each span adds to the running totals. */
#include <math.h>
#include <string.h>

#include "analysis/analysis.h"
#include "libtrace/include/compare.h"

enum { SET = 0, RESET = 1, FIRST_EVENT = 2, MAX_VALUES = TRACE_MAX_FIELDS };

/* One name may be used for several of these, which have nothing to do with each other. */
enum source { COUNTER, GAUGE, PAPI, FIELD, SOURCE_COUNT };

static const char *const source_names[SOURCE_COUNT] = {"counter", "gauge", "papi", "field"};

struct series {
    const char *name;
    enum source source;
    uint64_t samples;
    long double min, max, sum, last; /* These hold any 64-bit integer exactly. */
    int64_t last_ns;
    trace_sum total; /* Of counters: each thread's last value; of PAPI's, all that they counted. */
    long double real_total; /* In its place, for a PAPI counter that holds a double. */
    bool is_real;
    bool falls;
};

/* The values that a span's end will be compared with. */
struct opening {
    uint32_t depth;
    int64_t entered_ns;
    const struct trace_name *name;
    const struct trace_kind *kind;
    uint64_t values[MAX_VALUES];
    /* For PAPI. */
    long double sums[MAX_VALUES];
    int64_t read_ns;
    uint64_t epoch;
    uint64_t readings; /* Its own, and those of spans of its name inside it. */
};

/* How much of a span's calls and time lay between two readings of one PAPI counter. */
struct coverage {
    long double amount;
    uint64_t calls;
    trace_sum ns;
};

/* PAPI's counters on one thread. */
struct reading {
    const struct trace_kind *kind;
    uint64_t set;
    uint64_t epoch; /* Goes up where readings cannot be subtracted: at a reset, or a new set. */
    long double raw[MAX_VALUES];
    long double sums[MAX_VALUES];
};

/* What the fields of a kind of begin or end mean. The masks have a bit for each. */
struct meaning {
    bool is_known;
    bool has_error;
    uint32_t amounts, readings;
    const char *names[TRACE_MAX_FIELDS]; /* Interned. */
};

struct counters {
    GHashTable *series[SOURCE_COUNT]; /* By the address of the name's text. */
    GArray *previous;   /* By thread: struct cells, with a counter's last value as `total`, its time
                           as `self`. */
    GArray *readings;   /* By thread. */
    GArray *papi_spans; /* By thread: an array of struct opening. */
    GHashTable *coverages; /* By the entry in `spans`. */
    GArray *field_spans;   /* Likewise, for counters that the program supplies as fields. */
    GArray *meanings;      /* By kind. */
    struct ledger
        spans; /* By span, the counter's name as detail, and source; `amount` is the sum. */
};

static struct series *sample(struct counters *counters, const char *name, enum source source,
                             long double value, int64_t at_ns)
{
    struct series *series = g_hash_table_lookup(counters->series[source], name);

    if (!series) {
        series = g_new(struct series, 1);
        *series = (struct series){
            .name = name, .source = source, .min = NAN, .max = NAN, .last_ns = at_ns};
        g_hash_table_insert(counters->series[source], (void *)name, series);
    }
    series->samples++;
    if (value < series->min || isnan(series->min))
        series->min = value;
    if (value > series->max || isnan(series->max))
        series->max = value;
    series->sum += value;
    if (at_ns >= series->last_ns) {
        series->last = value;
        series->last_ns = at_ns;
    }
    return series;
}

static struct ledger_entry *add_to_span(struct counters *counters, const struct trace_name *span,
                                        const char *counter, enum source source, uint64_t amount)
{
    struct ledger_entry *entry =
        ledger_add(&counters->spans,
                   (struct ledger_key){.name = span, .detail = counter, .number = source}, 0, 0);

    entry->amount += amount;
    return entry;
}

static void take_counter(struct counters *counters, const struct replay_thread *thread,
                         const struct trace_event *event)
{
    int64_t value = event->args[0].i, at_ns = trace_event_extent(event).start_ns;
    struct series *series = sample(counters, event->name->text, COUNTER, value, at_ns);
    struct cell *previous =
        cells_get(ELEMENT(counters->previous, struct cells, thread->thread->index),
                  cells_key(0, event->name));
    const struct replay_span *top = &thread->stack[thread->depth];
    const struct trace_name *span = at_ns >= top->entered_ns ? top->name : NULL;

    if (previous->count > 0 && at_ns < previous->self)
        return;
    previous->self = at_ns;
    series->total += value - previous->total;
    series->falls |= previous->count > 0 && value < previous->total;
    if (span && previous->count > 0 && !series->falls)
        add_to_span(counters, span, series->name, COUNTER,
                    (uint64_t)value - (uint64_t)previous->total);
    previous->total = value;
    previous->count++;
}

/* Returns the record of the span on top, with a NULL kind if it is new. NULL for a span inside
 * another of its name, which the outer one covers. */
static struct opening *opening_of(GArray *by_thread, const struct replay_thread *thread)
{
    GArray *openings = array_of_thread(by_thread, thread, sizeof(struct opening));
    const struct replay_span *span = &thread->stack[thread->depth];
    guint open = 0;

    for (; open < openings->len; open++) {
        struct opening *outer = &g_array_index(openings, struct opening, open);

        if (outer->depth > thread->depth ||
            thread->stack[outer->depth].entered_ns != outer->entered_ns)
            break;
        outer->readings += outer->name == span->name;
        if (outer->name == span->name)
            return outer->depth == thread->depth ? outer : NULL;
    }
    g_array_set_size(openings, open + 1);

    struct opening *opening = &g_array_index(openings, struct opening, open);
    *opening = (struct opening){
        .depth = thread->depth, .entered_ns = span->entered_ns, .name = span->name};
    return opening;
}

static void cover(struct counters *counters, const struct opening *opening, const char *counter,
                  long double amount, int64_t now_ns)
{
    struct ledger_entry *entry = add_to_span(counters, opening->name, counter, PAPI,
                                             amount < 0x1p64L ? (uint64_t)amount : 0);
    struct coverage *coverage = g_hash_table_lookup(counters->coverages, entry);

    if (!coverage)
        g_hash_table_insert(counters->coverages, entry, coverage = g_new0(struct coverage, 1));
    coverage->amount += amount;
    coverage->calls += (opening->readings + 1) / 2;
    coverage->ns += now_ns - opening->read_ns;
}

static long double value_of(const struct trace_event *event, uint32_t field)
{
    enum trace_field_type type = event->kind->fields[field].type;
    union trace_arg value = event->args[field];

    return type == TRACE_FLOAT ? (long double)value.f
           : type == TRACE_INT ? (long double)value.i
                               : (long double)value.u;
}

static void take_papi(struct counters *counters, const struct replay_thread *thread,
                      const struct trace_event *event)
{
    const struct trace_kind *kind = event->kind;
    struct reading *reading = ELEMENT(counters->readings, struct reading, thread->thread->index);
    bool at_span = thread->stack[thread->depth].name == event->name;
    struct opening *opening = at_span ? opening_of(counters->papi_spans, thread) : NULL;
    /* The kind alone changes when a counter turns out to be signed, or a double. */
    bool continues = reading->kind && reading->kind->field_count == kind->field_count &&
                     reading->set == event->args[SET].u && !event->args[RESET].u;

    reading->epoch += !continues;
    for (uint32_t i = FIRST_EVENT; i < event->arg_count; i++) {
        const char *name = g_intern_string(kind->fields[i].name);
        long double value = value_of(event, i);
        long double rise = continues && value >= reading->raw[i] ? value - reading->raw[i] : 0;
        struct series *series = sample(counters, name, PAPI, value, event->time_ns);

        series->is_real |= kind->fields[i].type == TRACE_FLOAT;
        series->falls |= continues && value < reading->raw[i];
        series->total += series->is_real ? 0 : (trace_sum)rise;
        series->real_total += rise;
        reading->raw[i] = value;
        reading->sums[i] += rise;
        if (opening && opening->epoch == reading->epoch)
            cover(counters, opening, name, reading->sums[i] - opening->sums[i], event->time_ns);
    }
    reading->kind = kind;
    reading->set = event->args[SET].u;
    if (opening) {
        opening->epoch = reading->epoch;
        opening->read_ns = event->time_ns;
        opening->readings = 0;
        memcpy(opening->sums, reading->sums, sizeof(opening->sums));
    }
}

/* It lasts until the next call. */
static __attribute__((noinline)) void learn_meaning(struct meaning *meaning,
                                                    const struct trace_kind *kind)
{
    static const char *const amounts[] = {"bytes", "sent", "received", NULL};
    static const char *const readings[] = {"cycles", "instructions", "cache_misses", NULL};

    meaning->is_known = true;
    meaning->has_error = kind->field_count > 0 && g_str_equal(kind->fields[0].name, "error");
    for (uint32_t i = 0; i < kind->field_count; i++) {
        const char *name = meaning->names[i] = g_intern_string(kind->fields[i].name);

        meaning->amounts |= (uint32_t)g_strv_contains(amounts, name) << i;
        meaning->readings |= (uint32_t)g_strv_contains(readings, name) << i;
    }
}

static inline const struct meaning *meaning_of(struct counters *counters,
                                               const struct trace_kind *kind)
{
    struct meaning *meaning = ELEMENT(counters->meanings, struct meaning, kind->index);

    if (G_UNLIKELY(!meaning->is_known))
        learn_meaning(meaning, kind);
    return meaning;
}

/* An exchange that failed has not moved the bytes that its begin announced. */
static void take_back(struct counters *counters, const struct replay_thread *thread,
                      const struct trace_name *name)
{
    const struct opening *opening = opening_of(counters->field_spans, thread);

    for (uint32_t i = 0; opening && opening->kind && i < opening->kind->field_count; i++) {
        const struct meaning *meaning = meaning_of(counters, opening->kind);

        if (opening->values[i] && meaning->amounts >> i & 1)
            ledger_get(
                &counters->spans,
                (struct ledger_key){.name = name, .detail = meaning->names[i], .number = FIELD})
                ->amount -= opening->values[i];
    }
}

/* Fields of a begin or end: byte counts add up, and readings of counters are subtracted. */
static void take_fields(struct counters *counters, const struct replay_thread *thread,
                        const struct trace_event *event)
{
    bool exchanges = event->name->activity == TRACE_COMMUNICATING;

    if (exchanges && event->type == TRACE_END && event->arg_count > 0 && event->args[0].u &&
        meaning_of(counters, event->kind)->has_error)
        take_back(counters, thread, event->name);

    const struct meaning *meaning = meaning_of(counters, event->kind);
    for (uint32_t left = (meaning->amounts | meaning->readings) & ((1u << event->arg_count) - 1);
         left; left &= left - 1) {
        const int i = __builtin_ctz(left);
        const struct trace_field *field = &event->kind->fields[i];
        uint64_t value = event->args[i].u;

        if (field->type != TRACE_UINT && (field->type != TRACE_INT || event->args[i].i < 0))
            continue;

        bool is_amount = value > 0 && meaning->amounts >> i & 1;
        if (is_amount)
            add_to_span(counters, event->name, meaning->names[i], FIELD, value);

        struct opening *opening =
            meaning->readings >> i & 1 || (is_amount && exchanges && event->type == TRACE_BEGIN)
                ? opening_of(counters->field_spans, thread)
                : NULL;
        if (opening && event->type == TRACE_BEGIN) {
            opening->kind = event->kind;
            opening->values[i] = value;
        } else if (opening && opening->kind) {
            int at = trace_field_index(opening->kind, field->name);

            if (at >= 0 && value > 0 && value >= opening->values[at])
                add_to_span(counters, event->name, meaning->names[i], FIELD,
                            value - opening->values[at]);
        }
    }
}

static void on_event(void *context, struct replay_thread *thread, const struct trace_event *event)
{
    if (event->type == TRACE_COUNTER)
        take_counter(context, thread, event);
    else if (event->type == TRACE_GAUGE)
        sample(context, event->name->text, GAUGE, event->args[0].f,
               trace_event_extent(event).start_ns);
    else if (event->type == TRACE_COUNTERS)
        take_papi(context, thread, event);
    else if (!(event->flags & (TRACE_PARKED | TRACE_CLIPPED)))
        take_fields(context, thread, event);
}

static void *start(struct report *report)
{
    struct counters *counters = REPORT_NEW(report, struct counters);

    for (int source = 0; source < SOURCE_COUNT; source++)
        counters->series[source] = POOL_TABLE(&report->owned, g_free);
    counters->previous = REPORT_ARRAY(report, struct cells, cells_clear);
    counters->readings = REPORT_ARRAY(report, struct reading, NULL);
    counters->papi_spans = REPORT_ARRAY(report, GArray *, clear_inner_array);
    counters->field_spans = REPORT_ARRAY(report, GArray *, clear_inner_array);
    counters->meanings = REPORT_ARRAY(report, struct meaning, NULL);
    counters->coverages = POOL_TABLE(&report->owned, g_free);
    report_ledger(report, &counters->spans);
    replay_add(report->replay, &(struct replay_consumer){
                                   .context = counters,
                                   .types = REPLAY_BIT(TRACE_COUNTER) | REPLAY_BIT(TRACE_GAUGE) |
                                            REPLAY_BIT(TRACE_COUNTERS) | REPLAY_SPANS_WITH_FIELDS,
                                   .event = on_event,
                               });
    return counters;
}

static int compare_series(const void *left, const void *right)
{
    const struct series *a = left, *b = right;

    return strcmp(a->name, b->name) ?: COMPARE(a->source, b->source);
}

static void put_value(json_t *row, const char *key, const struct series *series, long double value)
{
    if (series->source == GAUGE || series->is_real)
        put_real(row, key, (double)value);
    else
        put_int(row, key, (trace_sum)value);
}

static void write_series(const struct counters *counters, struct report *report)
{
    static const char *const of_process[] = {"memory_in_use", "max_resident_bytes", NULL};
    g_autoptr(GList) all = NULL;
    json_t *list = report_list(report, "counters");

    for (int source = 0; source < SOURCE_COUNT; source++)
        all = g_list_concat(g_hash_table_get_values(counters->series[source]), all);
    all = g_list_sort(all, compare_series);
    for (GList *link = all; link; link = link->next) {
        const struct series *series = link->data;
        bool adds_up = series->source != GAUGE && !(series->source == PAPI && series->falls) &&
                       !g_strv_contains(of_process, series->name);
        json_t *row = report_row(list);

        put_string(row, "name", series->name);
        put_string(row, "kind", source_names[series->source]);
        put_int(row, "count", series->samples);
        put_value(row, "min", series, series->min);
        put_real(row, "mean", (double)(series->sum / series->samples));
        put_value(row, "max", series, series->max);
        put_value(row, "last", series, series->last);
        if (adds_up && series->is_real)
            put_real(row, "total", (double)series->real_total);
        else
            json_object_set_new(row, "total", adds_up ? sum_to_json(series->total) : json_null());
    }
}

/* A PAPI counter misses the calls in which another set ran, or which were suspended. */
static struct coverage coverage_of(const struct counters *counters, const struct cell *span,
                                   const struct ledger_entry *entry)
{
    const struct coverage *papi = g_hash_table_lookup(counters->coverages, entry);

    if (papi && papi->calls < span->count)
        return *papi;
    return (struct coverage){papi ? papi->amount : (long double)entry->amount, span->count,
                             span->total};
}

static double per_call(struct coverage coverage)
{
    return (double)(coverage.amount / coverage.calls);
}

static double per_call_in(const struct counters *counters, const struct cell *cell,
                          const struct trace_name *span, const char *papi_name,
                          const char *field_name)
{
    struct ledger_key key = {.name = span, .detail = g_intern_string(papi_name), .number = PAPI};
    const struct ledger_entry *entry = ledger_find(&counters->spans, key);

    key.detail = g_intern_string(field_name);
    key.number = FIELD;
    entry = entry ? entry : ledger_find(&counters->spans, key);
    return entry ? per_call(coverage_of(counters, cell, entry)) : NAN;
}

static void conclude(void *state, struct report *report)
{
    struct counters *counters = state;
    g_autoptr(GPtrArray) ranking =
        report_ranking(report, &counters->spans, LEDGER_MAX_ENTRIES, "span_counters");

    write_series(counters, report);

    json_t *list = report_list(report, "span_counters");
    bool has_rises = false;
    for (guint i = 0; i < ranking->len; i++) {
        const struct ledger_entry *entry = ranking->pdata[i];
        const struct series *series =
            g_hash_table_lookup(counters->series[entry->key.number], entry->key.detail);
        const struct cell *span = cells_find(&report->spans, cells_key(0, entry->key.name));

        if (!span || (series && series->falls))
            continue;

        struct coverage coverage = coverage_of(counters, span, entry);
        double each = per_call(coverage);
        json_t *row = report_row(list);

        has_rises |= entry->key.number == COUNTER;
        put_name(row, "name", entry->key.name);
        put_string(row, "counter", entry->key.detail);
        put_string(row, "kind", source_names[entry->key.number]);
        if (series && series->is_real)
            put_real(row, "total", (double)coverage.amount);
        else
            put_int(row, "total", entry->amount);
        if (coverage.calls < span->count)
            put_int(row, "measured_calls", coverage.calls);
        put_real(row, "per_call", each);
        put_real(row, "per_second", (double)coverage.amount * 1e9 / (double)coverage.ns);
        put_real(row, "per_cycle",
                 each / per_call_in(counters, span, entry->key.name, "PAPI_TOT_CYC", "cycles"));
        put_real(row, "per_instruction",
                 each /
                     per_call_in(counters, span, entry->key.name, "PAPI_TOT_INS", "instructions"));
    }
    if (has_rises)
        report_unknown(report, "span_counters", "counter_rises");
}

static void add_series(GHashTable *all, const struct series *part)
{
    struct series *series = g_hash_table_lookup(all, part->name);

    if (!series) {
        g_hash_table_insert(all, (void *)part->name, g_memdup2(part, sizeof(*part)));
        return;
    }
    series->samples += part->samples;
    series->min = fminl(series->min, part->min);
    series->max = fmaxl(series->max, part->max);
    series->sum += part->sum;
    series->last = part->last_ns >= series->last_ns ? part->last : series->last;
    series->last_ns = MAX(series->last_ns, part->last_ns);
    series->total += part->total;
    series->real_total += part->real_total;
    series->is_real |= part->is_real;
    series->falls |= part->falls;
}

/* The names of PAPI's counters and of fields are interned. */
static void pair_interned(struct partial *partial, const char *name)
{
    partial_pair(partial, g_intern_string(partial_text(partial, name)));
}

static void merge_series(struct partial *partial, GHashTable *all, enum source source)
{
    g_autoptr(GList) own = partial->is_merging ? NULL : g_hash_table_get_values(all);
    const GList *link = own;

    for (uint64_t left = partial_number(partial, g_list_length(own)); left > 0; left--) {
        struct series part = link ? *(struct series *)link->data : (struct series){0};

        if (source == PAPI)
            pair_interned(partial, part.name);
        PARTIAL_COPY(partial, part);
        PARTIAL_MEND(partial, part.name);
        if (link)
            link = link->next;
        else
            add_series(all, &part);
    }
}

static void pair_fields(struct partial *partial, const struct ledger *spans)
{
    g_autoptr(GPtrArray) own = partial->is_merging ? g_ptr_array_new() : ledger_in_order(spans);

    for (guint i = 0, count = partial_number(partial, own->len); i < count; i++) {
        const struct ledger_entry *entry = i < own->len ? own->pdata[i] : NULL;

        if (partial_number(partial, entry && entry->key.number == FIELD))
            pair_interned(partial, entry ? entry->key.detail : NULL);
    }
}

static void merge(void *state, struct report *report, struct partial *partial)
{
    struct counters *counters = state;

    (void)report;
    for (int source = 0; source < SOURCE_COUNT; source++)
        merge_series(partial, counters->series[source], source);
    pair_fields(partial, &counters->spans);

    g_autoptr(GPtrArray) entries = merge_entries(partial, &counters->spans);
    for (guint i = 0; i < entries->len; i++) {
        struct coverage *coverage = g_hash_table_lookup(counters->coverages, entries->pdata[i]);

        if (!partial_number(partial, coverage != NULL))
            continue;
        if (!coverage)
            g_hash_table_insert(counters->coverages, entries->pdata[i],
                                coverage = g_new0(struct coverage, 1));
        PARTIAL_ADD(partial, coverage->amount);
        PARTIAL_ADD(partial, coverage->calls);
        PARTIAL_ADD(partial, coverage->ns);
    }
}

const struct analysis counters_analysis = {start, conclude, merge};
