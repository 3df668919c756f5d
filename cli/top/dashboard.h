/* Lays out what `top` shows, for the screen and for --once alike. */
#ifndef CLI_TOP_DASHBOARD_H
#define CLI_TOP_DASHBOARD_H

#include "analysis/monitor.h"
#include "cli/top/sheet.h"
#include "cli/top/workers.h"

enum order { BY_RANK, BY_TIME, BY_BUSY, BY_SPAN, ORDER_COUNT };

extern const char *const order_names[ORDER_COUNT];

struct dashboard {
    enum order order;
    bool reversed;
    const char *filter; /* Keeps the rows that hold this text, whatever its case. */
    int height;         /* Lines in all, or SHEET_UNLIMITED. */
    /* The cursor keeps to its thread while the rows move. Set `move` to take it elsewhere. */
    bool has_cursor;
    bool shows_stack;
    int move;
    int position;
    int first_shown;
    const char *cursor_host; /* Interned. */
    uint64_t cursor_thread;
    struct monitor *monitor;
    int64_t grown_us; /* When the trace last grew, by the monotonic clock. */
};

void dashboard_draw(struct dashboard *dashboard, const struct watch *watch, struct sheet *sheet);

#endif
