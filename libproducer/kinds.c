/* The public calls for events with the program's own arguments. */
#include "libproducer/kinds.h"

#include <errno.h>

#include "libproducer/adapters/common/shapes.h"
#include "libproducer/counters.h"
#include "libproducer/record.h"
#include "shm-layout/clock.h"
#include "shm-layout/table.h"
#include "shm-layout/text.h"

enum { SHORT_KIND_SIZE = 512 }; /* It also holds the message of fall_back(). */

struct cr_kind_ {
    _Atomic bool ready;
    uint8_t shape;
    uint8_t field_count;
    bool is_plain_receive; /* It lacks plain_types only because it must follow its send. */
    uint16_t id;           /* Its number. */
    uint16_t times;
    uint32_t types;       /* As CR_TYPE_() packs them. */
    uint32_t plain_types; /* The same, or 0 if it needs emit_in_full(). */
};

static struct cr_kind_ kinds[SHM_MAX_KINDS];
static struct shm_table_counts counts = {.entries = SHM_BUILTIN_KINDS};
static struct shm_entry entries[SHM_MAX_KINDS];
static _Atomic uint32_t buckets[2 * SHM_MAX_KINDS];
static char texts_kept[SHM_KIND_TEXT_SIZE];
static const struct shm_table kept = {&counts,    entries,       buckets,
                                      texts_kept, SHM_MAX_KINDS, sizeof texts_kept};
static const struct cr_kind_ hold = {.id = SHM_KIND_HOLD}, release = {.id = SHM_KIND_RELEASE};

_Static_assert(CR_NAME_COUNTED == SHM_NAME_COUNTED, "adapters know a counted name");

enum shm_kind kind_shape(unsigned kind)
{
    return kind < SHM_BUILTIN_KINDS ? kind : kinds[kind].shape;
}

uint32_t kind_times(unsigned number)
{
    return number < SHM_BUILTIN_KINDS ? kind_builtin_times(number) : kinds[number].times;
}

int kind_enter(struct attachment *attachment, unsigned number)
{
    const struct shm_segment *segment = &attachment->session;
    int id = atomic_load_explicit(&attachment->kind_ids[number], memory_order_relaxed) - 1;

    if (id >= 0)
        return id;
    id = (int)number;
    if (number >= SHM_BUILTIN_KINDS) {
        const struct shm_entry *entry =
            shm_intern_kind(segment, texts_kept + entries[number].offset, entries[number].size - 1);

        if (!entry)
            return -1;
        id = (int)(entry - segment->kinds.entries);
    }
    /* Only the slow path converts times. [entry] Passes on what shm_intern_kind() has seen. */
    if (!attachment->time_offset_ns || !kind_times(number))
        atomic_store(&attachment->kind_ids[number], id + 1);
    return id;
}

/* Threads that race here store the same values. */
static cr_kind remember(unsigned id, enum shm_kind shape, const struct shm_schema *schema)
{
    struct cr_kind_ *kind = &kinds[id];
    uint32_t types = 0, times = 0;
    bool has_text = false;

    /* [kind] Pairs with the store below. */
    if (atomic_load(&kind->ready))
        return kind;
    for (unsigned i = 0; i < schema->field_count; i++) {
        char type = schema->fields[i].type;

        has_text |= type == 's';
        times |= (type == 't') << i;
        types = types << 2 | (type == 's'   ? CR_TYPE_STRING_
                              : type == 'f' ? CR_TYPE_FLOAT_
                                            : CR_TYPE_INTEGER_);
    }
    kind->shape = shape;
    kind->field_count = schema->field_count;
    kind->plain_types = has_text || shape == SHM_KIND_RECEIVE ? 0 : types;
    kind->is_plain_receive = !has_text && shape == SHM_KIND_RECEIVE;
    kind->id = id;
    kind->types = types;
    kind->times = times;
    /* [kind] Pairs with the load above. */
    atomic_store(&kind->ready, true);
    return kind;
}

const char *kind_define(enum shm_kind shape, const char *text, unsigned *number)
{
    struct shm_schema schema;
    const char *fault = shm_parse_kind(text, &schema);

    if (fault)
        return fault;
    const struct shm_entry *entry = shm_table_intern(&kept, text, strlen(text), NULL, NULL);
    if (entry)
        remember(entry - entries, shape, &schema);
    else if (process_attach() == ATTACHED)
        atomic_fetch_add(&session()->header->kinds.overflows, 1);
    if (!entry ||
        (process_attach() == ATTACHED && kind_enter(self.attachment, entry - entries) < 0))
        return "the session has too many kinds of event";
    *number = entry - entries;
    return NULL;
}

/* Out of line, as are the two below: an adapter defines its kinds on any thread's stack. */
static __attribute__((noinline)) cr_kind fall_back(enum shm_kind shape, char *buffer,
                                                   const char *fields, const char *fault)
{
    const int saved_errno = errno;
    struct shm_schema schema;

    if (cr_attached()) {
        char *end = stpcpy(buffer, "the fields \"");

        end += shm_copy_text(end, fields, 200);
        shm_copy_text(stpcpy(end, "\" are left out: "), fault, 200);
        process_warn((const char *[]){buffer, NULL});
        cr_notice(buffer);
    }
    errno = saved_errno;
    shm_parse_kind(shm_builtin_kinds[shape], &schema);
    return remember(shape, shape, &schema);
}

/* A fault is reported, and gives `shape` itself. */
static cr_kind define_in(char *text, size_t size, enum shm_kind shape, const char *fields)
{
    char *end = stpcpy(text, shm_builtin_kinds[shape]);
    size_t length = strnlen(fields, size);
    const char *fault = "the list is too long";
    unsigned number = 0;

    if (end + 1 + length < text + size) {
        if (length)
            stpcpy(stpcpy(end, " "), fields);
        fault = kind_define(shape, text, &number);
    }
    return fault ? fall_back(shape, text, fields, fault) : &kinds[number];
}

static __attribute__((noinline)) cr_kind define_short(enum shm_kind shape, const char *fields)
{
    char text[SHORT_KIND_SIZE];

    return define_in(text, sizeof text, shape, fields);
}

static __attribute__((noinline)) cr_kind define_long(enum shm_kind shape, const char *fields)
{
    char text[SHM_MAX_KIND_BYTES + 1];

    return define_in(text, sizeof text, shape, fields);
}

cr_kind cr_define(enum cr_shape shape, const char *fields)
{
    static const enum shm_kind builtins[] = {
        [CR_SHAPE_MARK] = SHM_KIND_MARK, [CR_SHAPE_BEGIN] = SHM_KIND_BEGIN,
        [CR_SHAPE_END] = SHM_KIND_END,   [CR_SHAPE_INTERVAL] = SHM_KIND_INTERVAL,
        [CR_SHAPE_SEND] = SHM_KIND_SEND, [CR_SHAPE_RECEIVE] = SHM_KIND_RECEIVE,
    };
    enum shm_kind builtin = (unsigned)shape <= CR_SHAPE_RECEIVE ? builtins[shape] : SHM_KIND_MARK;

    if (shape == CR_SHAPE_HOLD || shape == CR_SHAPE_RELEASE)
        return shape == CR_SHAPE_HOLD ? &hold : &release;
    fields = fields ?: "";
    return strlen(shm_builtin_kinds[builtin]) + 1 + strnlen(fields, SHORT_KIND_SIZE) <
                   SHORT_KIND_SIZE
               ? define_short(builtin, fields)
               : define_long(builtin, fields);
}

static unsigned type_at(uint32_t types, unsigned count, unsigned position)
{
    return types >> 2 * (count - 1 - position) & 3;
}

/* The CPU's conversions would raise the program's floating-point flags, or trap. */
enum { FRACTION_BITS = 52, EXPONENT_BIAS = 1023 };

/* Towards zero. 0 if it does not fit. */
static uint64_t integer_of_double(uint64_t bits)
{
    int exponent = (int)(bits >> FRACTION_BITS & 0x7ff) - EXPONENT_BIAS;

    if (exponent < 0 || (exponent >= 63 && bits != word_of_double(-0x1p63)))
        return 0;
    uint64_t size = (bits << 11 | 1ull << 63) >> (63 - exponent);
    return bits >> 63 ? -size : size;
}

/* To the nearest, or else to the even one. */
static uint64_t double_of_integer(uint64_t integer)
{
    uint64_t sign = integer & 1ull << 63, size = sign ? -integer : integer;

    if (!size)
        return 0;
    int zeros = __builtin_clzll(size);
    uint64_t digits = size << zeros >> 11, rest = size << zeros & 0x7ff;
    digits += rest + (digits & 1) > 0x400;
    /* The leading digit adds one to the exponent. */
    return sign | (((uint64_t)(EXPONENT_BIAS + 62 - zeros) << FRACTION_BITS) + digits);
}

static uint64_t convert(cr_arg value, unsigned from, unsigned to)
{
    if (from == CR_TYPE_FLOAT_ && to == CR_TYPE_INTEGER_)
        return integer_of_double(value.u);
    if (from != CR_TYPE_FLOAT_ && to == CR_TYPE_FLOAT_)
        return double_of_integer(value.u);
    return value.u;
}

/* These pass a pause, unless that has hidden the share and its barrier too. */
static void emit_for_region(cr_kind kind, cr_name name, const cr_arg *region)
{
    if (self.gap.begins >= 2 && (kind == &hold ? record_is_paused() : process_is_paused()))
        return;
    if (kind == &release)
        shm_order_clock();
    record(kind->id, name, &region->u, 1);
}

/* `types` is 0 where the caller vouches that the arguments have their fields' types. */
static __attribute__((noinline)) void emit_in_full(cr_kind kind, cr_name name, const cr_arg *args,
                                                   unsigned count, uint32_t types)
{
    uint64_t words[SHM_MAX_FIELDS] = {0};
    const char *texts[SHM_MAX_FIELDS];
    unsigned text_count = 0;
    bool counted = name->state == SHM_NAME_COUNTED;

    if (kind == &hold || kind == &release)
        return count ? emit_for_region(kind, name, args) : (void)0;
    for (unsigned i = 0; i < kind->field_count; i++) {
        unsigned to = type_at(kind->types, kind->field_count, i);
        unsigned from = i >= count ? 0 : types ? type_at(types, count, i) : to;

        if (to == CR_TYPE_STRING_)
            texts[text_count++] = from == CR_TYPE_STRING_ ? args[i].text : NULL;
        else if (from)
            words[i] = convert(args[i], from, to);
    }
    if (counted && kind->shape == SHM_KIND_END)
        counters_read_at_span(name, false);
    else if (counted && kind->shape == SHM_KIND_BEGIN)
        counters_prepare_span();
    if (kind->shape == SHM_KIND_RECEIVE)
        shm_order_clock();
    if (text_count)
        record_with_text(kind->id, name, words, kind->field_count, texts, text_count);
    else
        record(kind->id, name, words, kind->field_count);
    if (counted && kind->shape == SHM_KIND_BEGIN)
        counters_read_at_span(name, true);
}

static __attribute__((noinline)) void record_any_count(cr_kind kind, cr_name name,
                                                       const cr_arg *args)
{
    record(kind->id, name, &args->u, kind->field_count);
}

/* A constant count is worth a jump: it is copied without a loop. */
static inline __attribute__((always_inline)) void record_plainly(cr_kind kind, cr_name name,
                                                                 const cr_arg *args)
{
    const unsigned id = kind->id, count = kind->field_count;

    if (count <= 2)
        count == 1 ? record(id, name, &args->u, 1) : record(id, name, &args->u, 2);
    else if (count <= 4)
        count == 3 ? record(id, name, &args->u, 3) : record(id, name, &args->u, 4);
    else if (count == 6) /* A numbered message, or a collective. */
        record(id, name, &args->u, 6);
    else
        record_any_count(kind, name, args);
}

static __attribute__((noinline)) void record_receive(cr_kind kind, cr_name name, const cr_arg *args)
{
    shm_order_clock();
    record_plainly(kind, name, args);
}

void cr_emit(cr_kind kind, cr_name name, const cr_arg *args, unsigned count)
{
    if (!kind || !cr_enabled(name))
        return;
    if (count == kind->field_count && args && kind->plain_types && name->state == SHM_NAME_ON)
        record_plainly(kind, name, args);
    else if (count == kind->field_count && args && kind->is_plain_receive)
        record_receive(kind, name, args);
    else
        emit_in_full(kind, name, args, args ? count : 0, 0);
}

/* The macros have seen that the name is on. */
void cr_emit_typed_(cr_kind kind, cr_name name, const cr_arg *args, uint32_t types)
{
    if (__builtin_expect(types != kind->plain_types || name->state != SHM_NAME_ON, 0))
        emit_in_full(kind, name, args, (33 - __builtin_clz(types)) / 2, types);
    else
        record_plainly(kind, name, args);
}
