/* VMS/SSR's counter lines: "event, PHASE, VP, TASK, CYCLES, INSTRUCTIONS, CACHE_MISSES, CORE". */
#include <string.h>

#include "export/common/labels.h"
#include "export/common/sink.h"
#include "export/exporter.h"

enum column { VP, TASK, CYCLES, INSTRUCTIONS, CACHE_MISSES, COLUMNS };

static const char *const field_names[COLUMNS] = {"vp", "task", "cycles", "instructions",
                                                 "cache_misses"};

static const char *const phases[] = {
    "AppResponder",           "Assigner",           "Work",         "Timestamp",
    "AppResponderInvocation", "AssignerInvocation", "NextAssigner", "HwResponderInvocation",
};
enum { PHASE_COUNT = G_N_ELEMENTS(phases), PHASES_WITH_AN_END = 4 };

struct line {
    const struct cr_trace_thread *thread;
    int32_t cpu;
    uint8_t phase;
    bool is_end;
    uint8_t supplied; /* A bit for each column that came from a field. */
    int64_t values[COLUMNS];
};

struct vms_row {
    /* A line waits for the PAPI reading that may follow its event. */
    struct line waiting;
    const struct cr_trace_name *waiting_name;
    int64_t waiting_ns;
    uint64_t waiting_order;
    /* The reading that an end may follow. */
    const struct cr_trace_name *reading_name;
    int64_t reading[COLUMNS];
    int64_t begun[PHASE_COUNT][CYCLES]; /* The processor and task of each phase's last start. */
};

struct vms {
    struct export *export;
    uint64_t lines;
};

static void take_reading(struct line *line, const int64_t *reading)
{
    for (int column = CYCLES; column < COLUMNS; column++) {
        if (!(line->supplied & 1 << column))
            line->values[column] = reading[column];
    }
}

static void release(struct vms *vms, struct vms_row *own)
{
    if (own->waiting_name)
        *(struct line *)spool_add(vms->export->spool, 0, own->waiting_ns, own->waiting_order,
                                  sizeof(struct line)) = own->waiting;
    own->waiting_name = own->reading_name = NULL;
}

/* `suffix` is what the event's own name must add to that of the phase. */
static bool add_line(struct vms *vms, struct row *row, const struct cr_trace_event *event,
                     const char *suffix, bool is_end)
{
    struct vms_row *own = (struct vms_row *)row->own;
    struct line line = {.thread = row->thread, .cpu = row->cpu, .is_end = is_end};
    const char *name = event->name->text;

    while (line.phase < PHASE_COUNT && !(g_str_has_prefix(name, phases[line.phase]) &&
                                         strcmp(name + strlen(phases[line.phase]), suffix) == 0))
        line.phase++;
    if (line.phase >= (is_end ? PHASES_WITH_AN_END : PHASE_COUNT))
        return false;

    if (is_end)
        memcpy(line.values, own->begun[line.phase], sizeof(own->begun[0]));
    for (int column = 0; column < COLUMNS; column++) {
        const union cr_trace_arg *value = label_find_integer(event, field_names[column]);

        if (value) {
            line.values[column] = value->i;
            line.supplied |= 1 << column;
        }
    }
    if (!is_end)
        memcpy(own->begun[line.phase], line.values, sizeof(own->begun[0]));
    if (event->type == CR_TRACE_END && own->reading_name == event->name)
        take_reading(&line, own->reading);
    if (event->flags & (CR_TRACE_CLIPPED | CR_TRACE_TRUNCATED))
        return true;

    release(vms, own);
    own->waiting = line;
    own->waiting_name = event->name;
    own->waiting_ns = event->time_ns;
    own->waiting_order = vms->lines++;
    if (event->type == CR_TRACE_END)
        release(vms, own);
    return true;
}

static void on_edge(void *self, struct row *row, int64_t time_ns,
                    const struct cr_trace_event *event)
{
    (void)time_ns;
    if (event && (event->type == CR_TRACE_BEGIN || event->type == CR_TRACE_END))
        add_line(self, row, event, "", event->type == CR_TRACE_END);
}

static void on_reading(struct vms *vms, struct vms_row *own, const struct cr_trace_event *event)
{
    memset(own->reading, 0, sizeof(own->reading));
    for (int i = event->arg_count - 1; i >= 2; i--) {
        const char *name = event->kind->fields[i].name;

        if (strcmp(name, "PAPI_TOT_CYC") == 0)
            own->reading[CYCLES] = event->args[i].i;
        else if (strcmp(name, "PAPI_TOT_INS") == 0)
            own->reading[INSTRUCTIONS] = event->args[i].i;
        else if (g_pattern_match_simple("PAPI_L?_?CM", name))
            own->reading[CACHE_MISSES] = event->args[i].i;
    }
    if (own->waiting_name == event->name) {
        take_reading(&own->waiting, own->reading);
        release(vms, own);
    } else {
        own->reading_name = event->name;
    }
}

static void on_event(void *self, struct row *row, const struct cr_trace_event *event)
{
    if (event->type == CR_TRACE_COUNTERS)
        on_reading(self, (struct vms_row *)row->own, event);
    else if (event->type == CR_TRACE_MARK && !add_line(self, row, event, "_start", false))
        add_line(self, row, event, "_end", true);
}

static void write_line(struct sink *sink, const struct line *line)
{
    sink_text(sink, "event, ");
    sink_text(sink, phases[line->phase]);
    sink_text(sink, line->is_end ? "_end, " : "_start, ");
    for (int column = 0; column < COLUMNS; column++) {
        if (column < CYCLES)
            sink_signed(sink, line->values[column]);
        else
            sink_unsigned(sink, line->values[column]);
        sink_text(sink, ", ");
    }
    sink_signed(sink, line->thread->worker >= 0 ? line->thread->worker : line->cpu);
    sink_text(sink, "\n");
}

static void finish(void *self)
{
    struct vms *vms = self;
    const GPtrArray *rows = vms->export->rows.all;
    struct sink *sink = sink_open(vms->export->output, "");

    for (guint i = 0; i < rows->len; i++)
        release(vms, (struct vms_row *)((struct row *)rows->pdata[i])->own);
    for (const struct spool_record *record; (record = spool_next(vms->export->spool));)
        write_line(sink, (const void *)record->data);
    sink_close(sink);
    if (vms->lines == 0)
        output_warn(vms->export->output,
                    "no span or mark is named as a scheduler phase of VMS, such as Work or "
                    "NextAssigner_start, so the file is empty");
}

const struct exporter vms_exporter = {
    .name = "vms",
    .purpose = "VMS/SSR's counter lines (one file)",
    .layout = OUTPUT_TEXT,
    .main_file = ".csv",
    .row_size = sizeof(struct vms_row),
    .state_size = sizeof(struct vms),
    .open = on_edge,
    .close = on_edge,
    .event = on_event,
    .finish = finish,
};
