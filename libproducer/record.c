#include "libproducer/record.h"

#include <errno.h>

#include "libproducer/ring.h"
#include "libproducer/spare.h"
#include "shm-layout/clock.h"
#include "shm-layout/table.h"
#include "shm-layout/text.h"

enum role { NO_ROLE, OPENS_SPAN, CLOSES_SPAN, ENTERS_TRACK, LEAVES_TRACK };

static enum role role_of(unsigned kind)
{
    switch (kind_shape(kind)) {
    case SHM_KIND_BEGIN:
        return OPENS_SPAN;
    case SHM_KIND_END:
        return CLOSES_SPAN;
    case SHM_KIND_TRACK_RUN:
    case SHM_KIND_TRACK_RESUME:
        return ENTERS_TRACK;
    case SHM_KIND_TRACK_SUSPEND:
    case SHM_KIND_TRACK_FINISH:
        return LEAVES_TRACK;
    default:
        return NO_ROLE;
    }
}

static void open_gap(void)
{
    self.has_gap = true;
    thread_close_gate();
}

static void note_unrecorded(enum role role)
{
    struct gap *gap = &self.gap;

    if (role == ENTERS_TRACK)
        gap->runs++;
    else if (gap->runs)
        gap->runs -= role == LEAVES_TRACK;
    else if (role == LEAVES_TRACK)
        *gap = (struct gap){.leaves = gap->leaves + 1};
    else if (role == OPENS_SPAN)
        gap->begins++;
    else if (role == CLOSES_SPAN && gap->begins)
        gap->begins--;
    else if (role == CLOSES_SPAN)
        gap->ends++;
    if (role != NO_ROLE)
        open_gap();
}

static bool closes_something_recorded(enum role role)
{
    return !self.gap.runs && (role == LEAVES_TRACK || (role == CLOSES_SPAN && !self.gap.begins));
}

bool record_is_paused(void)
{
    return self.paused || process_is_paused() || ring_core_is_left_out();
}

/* The counts are running totals, so it does no harm that collectord may report them too. */
static const struct shm_ring_view *try_to_close_gap(const struct shm_thread *slot)
{
    struct gap gap = self.gap;

    self.has_gap = false;
    atomic_signal_fence(memory_order_seq_cst);
    const uint64_t words[] = {slot->dropped, slot->waits, slot->wait_ns,
                              gap.leaves,    gap.ends,    gap.begins};
    const struct shm_ring_view *full = ring_try_write(
        SHM_TAG(self.slot, SHM_NO_NAME, SHM_KIND_GAP, sizeof words / sizeof *words), words);
    if (full)
        self.has_gap = true;
    else
        self.gap = (struct gap){0};
    return full;
}

static bool write_or_give_up(struct shm_thread *slot, uint64_t tag, const uint64_t *words,
                             bool report_gap)
{
    struct patience patience = {0};

    for (bool first = true;; first = false) {
        const struct shm_ring_view *full = NULL;
        uint64_t needed = SHM_TAG(0, 0, 0, 6);

        if (self.has_gap && report_gap)
            full = try_to_close_gap(slot);
        if (!full) {
            needed = tag;
            full = ring_try_write(tag | self.slot, words);
        }
        if (!full)
            return true;
        uint64_t before = thread_ticks(0);
        if (!ring_wait(full, needed, &patience))
            return false;
        uint64_t after = thread_ticks(0);
        atomic_store(&slot->loss_ticks, after);
        atomic_fetch_add(&slot->waits, first);
        atomic_fetch_add(&slot->wait_ns, shm_ticks_to_ns(session(), after - before));
        open_gap();
    }
}

static void count_drop(struct shm_thread *slot, uint64_t tag)
{
    if (!shm_kind_is_event(SHM_TAG_KIND(tag)))
        return;
    atomic_store_explicit(&slot->loss_ticks, thread_ticks(0), memory_order_relaxed);
    /* [losses] Pairs with report_losses() in collectord/segment/roster.c. */
    atomic_fetch_add(&slot->dropped, 1);
    open_gap();
}

void record_hide_state(void)
{
    self.has_hidden_state = true;
    open_gap();
}

static void note_hidden(uint64_t tag, const uint64_t *words, enum role role)
{
    note_unrecorded(role);
    if (SHM_TAG_KIND(tag) == SHM_KIND_STATE)
        record_hide_state();
    if (role == ENTERS_TRACK) {
        self.hidden_track = words[0];
        self.hidden_track_name = SHM_TAG_NAME(tag);
        self.hidden_track_depth = self.gap.runs;
    } else if (self.gap.runs < self.hidden_track_depth) {
        self.hidden_track_depth = 0;
    }
}

static void restate_hidden(struct shm_thread *slot, uint64_t next_tag)
{
    bool track = self.hidden_track_depth, state = self.has_hidden_state;

    self.hidden_track_depth = 0;
    self.has_hidden_state = false;
    if (track)
        write_or_give_up(slot, SHM_TAG(0, self.hidden_track_name, SHM_KIND_TRACK_RESUME, 1),
                         &self.hidden_track, true);
    cr_name name = name_with_number(self.states[0]);
    if (state && SHM_TAG_KIND(next_tag) != SHM_KIND_STATE && cr_enabled(name))
        write_or_give_up(slot, SHM_TAG(0, 0, SHM_KIND_STATE, 0) | entry_of(name)->tag, NULL, true);
}

static void record_or_count(uint64_t tag, const uint64_t *words, enum role role, bool has_kind)
{
    bool paused = record_is_paused();

    if (paused && shm_kind_is_event(SHM_TAG_KIND(tag)) &&
        !(self.slot && closes_something_recorded(role))) {
        note_hidden(tag, words, role);
        return;
    }
    struct shm_thread *slot = thread_enter();
    if (!slot) {
        count_drop(&session()->threads[0], tag);
        return;
    }
    if (!paused)
        restate_hidden(slot, tag);
    if (paused && role == LEAVES_TRACK)
        self.gap.begins = 0;
    /* A pause goes on counting what it skips, so its gap stays open. */
    bool report_gap = !paused || !(self.gap.begins || self.gap.runs);
    if (!has_kind || !write_or_give_up(slot, tag, words, report_gap)) {
        count_drop(slot, tag);
        note_unrecorded(role);
    }
    if (role != NO_ROLE || SHM_TAG_KIND(tag) == SHM_KIND_STATE || thread_may_be_in_span())
        self.watched_events = WATCHED_EVENTS;
    else
        self.watched_events++;
    if (self.exiting && role == OPENS_SPAN)
        self.spans_while_exiting++;
    else if (self.spans_while_exiting && role == CLOSES_SPAN)
        self.spans_while_exiting--;
    thread_leave();
}

/* The table is shut by a pause or a fork, as for threads with rseq. */
static bool may_write_quickly(void)
{
    return self.spare_gate_is_open &&
           atomic_load_explicit(process()->fast_path.ring_offsets, memory_order_relaxed) &&
           !SHM_ONCE(session()->header->settings.cores.count);
}

static uint64_t tag_in_session(uint64_t tag, cr_name name, int kind_id)
{
    return SHM_TAG(0, 0, kind_id, SHM_TAG_WORDS(tag)) | SHM_ONCE(entry_of(name)->tag);
}

/* Out of line, for a signal handler's stack. 0 stays the time that is unknown. */
static __attribute__((noinline)) void record_shifted(uint64_t tag, const uint64_t *words,
                                                     enum role role, uint32_t times)
{
    uint64_t shifted[SHM_MAX_RECORD_WORDS];

    for (unsigned i = 0; i < SHM_TAG_WORDS(tag); i++)
        shifted[i] = i < SHM_MAX_FIELDS && times >> i & 1 && words[i]
                         ? words[i] - self.attachment->time_offset_ns
                         : words[i];
    record_or_count(tag, shifted, role, true);
}

static void record_in_session(cr_name name, const uint64_t *words, uint64_t tag)
{
    const unsigned kind = SHM_TAG_KIND(tag);
    const int id = kind_enter(self.attachment, kind);

    tag = tag_in_session(tag, name, id < 0 ? SHM_KIND_MARK : id);
    if (id >= 0 && self.attachment->time_offset_ns && kind_times(kind))
        record_shifted(tag, words, role_of(kind), kind_times(kind));
    else
        record_or_count(tag, words, role_of(kind), id >= 0);
}

static __attribute__((noinline)) void record_in_full(cr_name name, const uint64_t *words,
                                                     uint64_t tag)
{
    const struct attachment *before = self.attachment;
    const int saved_errno = errno;

    thread_take_own_gate();
    /* On the way to a new segment every name is on, whatever its filters will say. */
    if (attachment_review() == ATTACHED && (self.attachment == before || cr_enabled(name))) {
        const char *outer = self.slow_frame, *own = __builtin_frame_address(0);

        self.slow_frame = own;
        atomic_signal_fence(memory_order_seq_cst);
        if (self.attachment != &unattached)
            record_in_session(name, words, tag);
        atomic_signal_fence(memory_order_seq_cst);
        self.slow_frame = outer == own ? NULL : outer;
    }
    errno = saved_errno;
}

void record_slowly(cr_name name, const uint64_t *words, uint64_t tag)
{
    const int id =
        atomic_load_explicit(&self.attachment->kind_ids[SHM_TAG_KIND(tag)], memory_order_relaxed);

    if (!may_write_quickly() || !id ||
        !spare_write_quickly(tag_in_session(tag, name, id - 1) | self.slot, words))
        record_in_full(name, words, tag);
}

void record_one_slowly(cr_name name, uint64_t word, uint64_t tag)
{
    record_slowly(name, &word, tag);
}

void record_with_text(unsigned kind, cr_name name, const uint64_t *words, unsigned field_count,
                      const char *const *texts, unsigned text_count)
{
    uint64_t record_words[SHM_MAX_RECORD_WORDS];
    char *start = (char *)(record_words + field_count), *end = start;
    size_t room = SHM_MAX_TEXT_BYTES;

    memcpy(record_words, words, field_count * sizeof *words);
    for (unsigned i = 0; i < text_count; i++) {
        size_t length = shm_copy_text(end, texts[i] ? texts[i] : "", room > 3 ? room : 3);

        room -= length < room ? length : room;
        end += length + 1;
    }
    while ((end - start) % 8)
        *end++ = '\0';
    record(kind, name, record_words, field_count + (end - start) / 8);
}
