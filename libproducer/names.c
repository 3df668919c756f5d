#include "libproducer/names.h"

#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "libproducer/code.h"
#include "libproducer/pages.h"
#include "libproducer/thread.h"
#include "shm-layout/alarm.h"
#include "shm-layout/mirrors.h"

#define VIEW_SIZE (SHM_MAX_NAMES * sizeof(struct shm_entry))

/* What only this process knows of a name. It lies VIEW_SIZE after it. */
struct shadow {
    _Atomic uint32_t era; /* The last in which it was known to lie on the right pages. */
    _Atomic uint16_t number;
    _Atomic uint8_t activity;
    uint64_t pass; /* Of the first entry of a page: the last that has replaced the page. */
};

struct view {
    _Alignas(SHM_LARGEST_PAGE) struct shm_entry entries[SHM_MAX_NAMES];
    struct shadow shadows[SHM_MAX_NAMES];
};

_Static_assert(sizeof(struct view) == 2 * VIEW_SIZE, "a shadow is as large as an entry");

const struct cr_name_ name_never_on = {SHM_NAME_OFF}, name_undecided = {CR_UNRESOLVED_};
const struct shm_entry no_name_entry = {.state = SHM_NAME_ON};

static struct shm_table_counts counts = {.entries = SHM_OVERFLOW_NAME + 1};
static struct shm_table kept = {&counts, .capacity = SHM_MAX_NAMES,
                                .text_size = SHM_NAME_TEXT_SIZE};
static _Atomic(cr_name) *names; /* By number. NULL if there was no room for all this. */

/* Odd during a change. [era] A new name is entered above before its maker reads this again, and a
 * change raises this before it reads the names: one of them sees the other. */
static _Atomic uint32_t era;

/* Only a change uses these. */
static struct view *unused_view;
static uint64_t passes;
static size_t size_in_pass; /* Of the pages that the last pass has replaced. */

static struct shadow *shadow_of(const void *name)
{
    return (struct shadow *)((uintptr_t)name + VIEW_SIZE);
}

uint16_t names_keep(const void *bytes, size_t length)
{
    const struct shm_entry *entry =
        names ? shm_table_intern(&kept, bytes, length, NULL, NULL) : NULL;

    if (!entry)
        atomic_fetch_add(&session()->header->names.overflows, 1);
    return entry ? entry - kept.entries : SHM_OVERFLOW_NAME;
}

const char *names_bytes(uint16_t number, size_t *length)
{
    *length = kept.entries[number].size - 1;
    return kept.text + kept.entries[number].offset;
}

/* NULL if the segment's table is full. */
static struct shm_entry *enter(const struct shm_segment *segment, uint16_t number, bool may_wait)
{
    size_t length;
    const char *bytes = names_bytes(number, &length);

    if (number == SHM_OVERFLOW_NAME)
        return &segment->names.entries[SHM_OVERFLOW_NAME];
    return length && !*bytes ? code_enter(segment, bytes, length, may_wait)
                             : shm_intern_name(segment, bytes, length);
}

static cr_name make(uint16_t number, uint32_t now)
{
    const struct attachment *attachment = atomic_load(&attachment_in_use);
    const struct shm_segment *segment = &attachment->session;
    size_t place = number;

    if (attachment != &unattached) {
        const int saved_errno = errno;
        const struct shm_entry *entry = enter(segment, number, true);

        errno = saved_errno;
        if (!entry)
            return NULL;
        place = entry - segment->names.entries;
    }
    if (!attachment->view)
        return NULL;
    struct shadow *shadow = shadow_of(&attachment->view[place]);
    atomic_store(&shadow->number, number);
    shm_raise(&shadow->era, now);
    return (cr_name)(const void *)&attachment->view[place];
}

static void await_change(void)
{
}

/* A name that a change has missed was never handed out, and is simply made again. */
static void forget_missed(void)
{
    for (uint32_t number = SHM_OVERFLOW_NAME; number < shm_table_count(&kept); number++) {
        cr_name name = atomic_load(&names[number]);

        if (name && atomic_load(&shadow_of(name)->era) < atomic_load(&era))
            atomic_store(&names[number], NULL);
    }
}

cr_name names_get(uint16_t number)
{
    while (names) {
        const uint32_t now = atomic_load(&era);
        cr_name name = atomic_load(&names[number]), made;

        if (now & 1 || (name && atomic_load(&shadow_of(name)->era) < now)) {
            if (!attachment_exclusively(now & 1 ? await_change : forget_missed) ||
                (now & 1 && atomic_load(&era) == now))
                return &name_undecided;
        } else if (name) {
            /* [era] Pairs with names_begin_change(). */
            if (atomic_load(&era) == now)
                return name;
        } else if ((made = make(number, now))) {
            atomic_compare_exchange_strong(&names[number], &name, made);
        } else if (number != SHM_OVERFLOW_NAME) {
            number = SHM_OVERFLOW_NAME;
        } else {
            break;
        }
    }
    return &name_never_on;
}

bool name_is_real(cr_name name)
{
    return name && name != &name_never_on && name != &name_undecided;
}

uint16_t name_number(cr_name name)
{
    return atomic_load_explicit(&shadow_of(name)->number, memory_order_relaxed);
}

cr_name name_with_number(uint16_t number)
{
    return number ? atomic_load_explicit(&names[number], memory_order_relaxed) : NO_NAME;
}

void name_keep_activity(cr_name name, uint8_t activity)
{
    if (atomic_load_explicit(&shadow_of(name)->activity, memory_order_relaxed) != activity)
        atomic_store(&shadow_of(name)->activity, activity);
}

bool names_alarm_has_rung(void)
{
    return unattached.view && atomic_load_explicit(&unattached.view->state, memory_order_relaxed);
}

/* ---- A change of attachment ---- */

/* Not static: after mlockall(MCL_FUTURE), so large a library could not be loaded. */
static void allocate_tables(void)
{
    struct {
        struct shm_entry entries[SHM_MAX_NAMES];
        _Atomic uint32_t buckets[2 * SHM_MAX_NAMES];
        _Atomic(cr_name) names[SHM_MAX_NAMES];
        char text[SHM_NAME_TEXT_SIZE];
    } *tables = pages_allocate(sizeof *tables);

    if (!tables)
        return;
    kept.entries = tables->entries;
    kept.buckets = tables->buckets;
    kept.text = tables->text;
    names = tables->names;
}

void names_begin_change(void)
{
    if (atomic_load(&era) == 0)
        allocate_tables();
    /* [era] Pairs with names_get(). */
    atomic_store(&era, (atomic_load(&era) + 1) | 1);
}

static struct view *peek_at_view(void)
{
    if (names && !unused_view)
        unused_view = pages_allocate(sizeof *unused_view);
    return unused_view;
}

static size_t offset_in(const struct shm_segment *segment, const struct shm_entry *entry)
{
    return (const char *)entry - (const char *)segment->header;
}

struct shm_entry *names_map_view(const struct shm_segment *segment, int fd)
{
    struct view *view = peek_at_view();

    if (!view || !pages_share(view, segment->names.capacity * sizeof *view->entries, PROT_READ, fd,
                              offset_in(segment, segment->names.entries)))
        return NULL;
    unused_view = NULL;
    return view->entries;
}

/* The start of the pages of this size that hold the name, or NULL if this pass has had them. */
static void *first_visit(const void *name, size_t size)
{
    void *start = (void *)((uintptr_t)name & -size);

    if (shadow_of(start)->pass == passes)
        return NULL;
    shadow_of(start)->pass = passes;
    return start;
}

/* Without mirrors, the names keep the state that they have now. */
static bool map_mirrors(void *page, size_t size, const struct shm_segment *segment, int fd)
{
    const struct shm_entry *mirrors = shm_mirrors_take(segment, size / sizeof *mirrors);

    if (mirrors && pages_share(page, size, PROT_READ | PROT_WRITE, fd, offset_in(segment, mirrors)))
        return true;
    atomic_store(&segment->header->lacked_mirrors, 1);
    return pages_blank(page, size);
}

bool names_mirror(const struct shm_segment *segment, int fd)
{
    const size_t page_size = getauxval(AT_PAGESZ);

    passes++;
    size_in_pass = page_size;
    for (uint32_t number = SHM_OVERFLOW_NAME; names && number < shm_table_count(&kept); number++) {
        cr_name name = atomic_load(&names[number]);
        void *page = name ? first_visit(name, page_size) : NULL;

        if (page && !map_mirrors(page, page_size, segment, fd))
            return false;
        if (!name)
            continue;
        struct shm_entry *entry =
            enter(segment, number, false) ?: &segment->names.entries[SHM_OVERFLOW_NAME];
        if (atomic_load(&shadow_of(name)->activity))
            atomic_store(&entry->activity, shadow_of(name)->activity);
        shm_mirror_point((struct shm_entry *)entry_of(name), entry);
        shm_raise(&shadow_of(name)->era, atomic_load(&era) + 1);
    }
    return true;
}

static void cover(const void *name, int alarm)
{
    void *start = first_visit(name, SHM_ALARM_SIZE);

    if (start && (alarm < 0 || !pages_share(start, SHM_ALARM_SIZE, PROT_READ, alarm, 0)))
        pages_blank(start, SHM_ALARM_SIZE);
}

void names_await(int alarm)
{
    passes++;
    size_in_pass = SHM_ALARM_SIZE;
    if (!unattached.view && peek_at_view()) {
        unattached.view = unused_view->entries;
        unused_view = NULL;
    }
    for (size_t at = 0; unattached.view && at < VIEW_SIZE; at += SHM_ALARM_SIZE)
        cover((char *)unattached.view + at, alarm);
    for (uint32_t number = SHM_OVERFLOW_NAME; names && number < shm_table_count(&kept); number++) {
        cr_name name = atomic_load(&names[number]);

        if (name) {
            cover(name, alarm);
            shm_raise(&shadow_of(name)->era, atomic_load(&era) + 1);
        }
    }
}

/* Any page that is left of a segment would keep all of its memory. */
static void blank_the_rest(char *view)
{
    const size_t step = size_in_pass;

    for (size_t start = 0, end = 0; start < VIEW_SIZE; start = end += step) {
        while (end < VIEW_SIZE && shadow_of(view + end)->pass != passes)
            end += step;
        if (end > start)
            pages_blank(view + start, end - start);
    }
}

void names_end_change(struct shm_entry *view_left)
{
    if (view_left)
        blank_the_rest((char *)view_left);
    atomic_store(&era, (atomic_load(&era) + 1) & ~1u);
}
