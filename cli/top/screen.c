#include "cli/top/screen.h"

#define NCURSES_WIDECHAR 1
#include <curses.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>
#include <wctype.h>

enum { REST_MS = 50, REDRAW_US = 1000 * 1000, ESCAPE_DELAY_MS = 25, MAX_FILTER_BYTES = 200 };
enum { ESCAPE = 27, DELETE = 127 };

struct screen {
    struct dashboard dashboard;
    GString *filter;
    bool types_filter;
    bool shows_help;
    bool frozen;
    attr_t styles[STYLE_ALARM + 1];
};

static const char *const help[] = {
    "Up Down, j k   choose a thread (also PgUp, PgDn, Home, End)",
    "Enter          open or close its stack",
    "s              sort by rank, time in the span, busy share or span",
    "r              reverse the order",
    "/              filter threads, spans and values",
    "Esc            close the stack, or clear the filter",
    "Space          hold the picture still, or go on",
    "?              this help",
    "q              quit",
    "",
    "BUSY           share of the last seconds spent working",
    "STUCK?         in one span for 2 s, and 4 times as long as ever seen",
    "DEADLOCK?      in a circle of threads that have waited 2 s for each other",
};

static volatile sig_atomic_t stopping;

static void stop(G_GNUC_UNUSED int signal_number)
{
    stopping = true;
}

static void choose_styles(attr_t *styles)
{
    const char *no_color = getenv("NO_COLOR");

    styles[STYLE_TITLE] = styles[STYLE_WARNING] = styles[STYLE_ALARM] = A_BOLD;
    styles[STYLE_HEADING] = A_UNDERLINE;
    styles[STYLE_QUIET] = A_DIM;
    if ((no_color && *no_color) || !has_colors() || start_color() != OK ||
        use_default_colors() != OK)
        return;
    init_pair(STYLE_HEADING, COLOR_BLACK, COLOR_CYAN);
    init_pair(STYLE_WARNING, COLOR_YELLOW, -1);
    init_pair(STYLE_ALARM, COLOR_RED, -1);
    styles[STYLE_HEADING] = COLOR_PAIR(STYLE_HEADING);
    styles[STYLE_WARNING] |= COLOR_PAIR(STYLE_WARNING);
    styles[STYLE_ALARM] |= COLOR_PAIR(STYLE_ALARM);
}

static void add_footer(const struct screen *screen, struct sheet *sheet)
{
    const struct dashboard *dashboard = &screen->dashboard;

    if (screen->types_filter)
        sheet_add(sheet, STYLE_TITLE, "filter: %s_", screen->filter->str);
    else
        sheet_add(sheet, STYLE_QUIET, "%s? help  q quit  Enter stack  s sort: %s%s  / filter%s%s",
                  screen->frozen ? "HELD  " : "", order_names[dashboard->order],
                  dashboard->reversed ? ", reversed" : "", screen->filter->len ? ": " : "",
                  screen->filter->str);
}

static void put_line(const struct screen *screen, int y, const struct line *line)
{
    attrset(screen->styles[line->style] | (line->selected ? A_REVERSE : 0));
    if (line->selected || line->style == STYLE_HEADING)
        mvprintw(y, 0, "%*s", COLS, "");
    mvaddstr(y, 0, line->text);
}

static void draw(struct screen *screen, const struct watch *watch)
{
    struct sheet sheet = sheet_new(COLS);

    screen->dashboard.height = LINES - 1;
    screen->dashboard.filter = screen->filter->str;
    if (screen->shows_help) {
        sheet_add(&sheet, STYLE_HEADING, "Keys of corering top");
        for (size_t i = 0; i < G_N_ELEMENTS(help); i++)
            sheet_add(&sheet, STYLE_PLAIN, "%s", help[i]);
    } else {
        dashboard_draw(&screen->dashboard, watch, &sheet);
    }
    erase();
    for (int y = 0; y < MIN((int)sheet.lines->len, LINES - 1); y++)
        put_line(screen, y, sheet_line(&sheet, y));
    add_footer(screen, &sheet);
    put_line(screen, LINES - 1, sheet_line(&sheet, sheet.lines->len - 1));
    refresh();
    sheet_clear(&sheet);
}

static void edit_filter(struct screen *screen, wint_t character)
{
    GString *filter = screen->filter;

    if (character == ESCAPE)
        g_string_truncate(filter, 0);
    else if ((character == DELETE || character == '\b') && filter->len > 0)
        g_string_truncate(filter, g_utf8_prev_char(filter->str + filter->len) - filter->str);
    else if (iswprint(character) && filter->len < MAX_FILTER_BYTES)
        g_string_append_unichar(filter, character);
    screen->types_filter = character != ESCAPE && character != '\n';
}

static void take_character(struct screen *screen, wint_t character)
{
    struct dashboard *dashboard = &screen->dashboard;

    if (screen->types_filter) {
        edit_filter(screen, character);
    } else if (screen->shows_help || character == '?') {
        screen->shows_help = !screen->shows_help;
    } else if (character == 'q') {
        stopping = true;
    } else if (character == 'j' || character == 'k') {
        dashboard->move += character == 'j' ? 1 : -1;
    } else if (character == '\n' || (character == ESCAPE && dashboard->shows_stack)) {
        dashboard->shows_stack = !dashboard->shows_stack;
    } else if (character == 's' || character == 'r') {
        dashboard->order = (dashboard->order + (character == 's')) % ORDER_COUNT;
        dashboard->reversed = character == 'r' && !dashboard->reversed;
        dashboard->cursor_host = NULL;
        dashboard->position = 0;
    } else if (character == '/' || character == ESCAPE) {
        g_string_truncate(screen->filter, 0);
        screen->types_filter = character == '/';
    } else if (character == ' ') {
        screen->frozen = !screen->frozen;
    }
}

static void take_function_key(struct screen *screen, wint_t key)
{
    const struct {
        wint_t key;
        int rows;
    } moves[] = {{KEY_UP, -1},
                 {KEY_DOWN, 1},
                 {KEY_PPAGE, -LINES / 2},
                 {KEY_NPAGE, LINES / 2},
                 {KEY_HOME, -SHEET_UNLIMITED},
                 {KEY_END, SHEET_UNLIMITED}};

    if (key == KEY_BACKSPACE || key == KEY_ENTER)
        take_character(screen, key == KEY_ENTER ? '\n' : DELETE);
    for (size_t i = 0; i < G_N_ELEMENTS(moves); i++) {
        if (moves[i].key == key)
            screen->dashboard.move = moves[i].rows;
    }
}

/* Returns whether a key came, a resize included. */
static bool take_key(struct screen *screen, int milliseconds)
{
    struct pollfd terminal = {.fd = STDIN_FILENO};
    wint_t key;

    timeout(milliseconds);

    int kind = get_wch(&key);
    if (kind == OK)
        take_character(screen, key);
    else if (kind == KEY_CODE_YES)
        take_function_key(screen, key);
    else if (poll(&terminal, 1, 0) > 0) /* It has hung up. */
        stopping = true;
    return kind != ERR;
}

static bool interact(struct screen *screen, struct watch *watch, char error[TRACE_ERROR_SIZE])
{
    int64_t drawn_us = 0, update_due_us = 0;

    for (bool changed = true; !stopping;) {
        int64_t start_us = g_get_monotonic_time(), before_ns = watch->now_ns;
        bool was_finished = watch->finished, updates = start_us >= update_due_us;

        if (updates && !screen->frozen && !watch_update(watch, error))
            return false;
        if (watch->now_ns != before_ns || watch->finished != was_finished || screen->frozen) {
            screen->dashboard.grown_us = start_us;
            changed |= !screen->frozen;
        }
        if (changed || start_us - drawn_us >= REDRAW_US) {
            draw(screen, watch);
            drawn_us = start_us;
        }

        /* It may share its cores with the job, so it rests for at least as long as it worked. */
        int64_t now_us = g_get_monotonic_time();
        if (updates)
            update_due_us = now_us + MAX(REST_MS * 1000, now_us - start_us);
        changed = take_key(screen, (int)MAX((update_due_us - now_us + 999) / 1000, 0));
    }
    return true;
}

bool screen_run(struct watch *watch, struct dashboard dashboard, char error[TRACE_ERROR_SIZE])
{
    struct sigaction action = {.sa_handler = stop};

    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);

    /* Exported LINES and COLUMNS go stale, and would then garble the screen. */
    unsetenv("LINES");
    unsetenv("COLUMNS");
    SCREEN *terminal = newterm(NULL, stdout, stdin);
    if (!terminal) {
        snprintf(error, TRACE_ERROR_SIZE, "TERM names no known terminal; try --once");
        return false;
    }

    g_autoptr(GString) filter = g_string_new(dashboard.filter);
    struct screen screen = {.dashboard = dashboard, .filter = filter};
    screen.dashboard.has_cursor = true;
    choose_styles(screen.styles);
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    curs_set(0);
    set_escdelay(ESCAPE_DELAY_MS);

    bool succeeded = interact(&screen, watch, error);
    endwin();
    delscreen(terminal);
    return succeeded;
}
