#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>
#include <wick/data/progress.h>

#include "data/call.h"

enum {
    MAX_MEASURES = 4,
    NAME_SIZE = 64,
    LINE_SIZE = 1024,
    PLAIN_LINES = 10,
    DEFAULT_COLUMNS = 80,
    NARROWEST_BAR = 5,
    WIDEST_BAR = 30
};

static const double redraw_seconds = 0.1;

typedef struct measure {
    char name[NAME_SIZE];
    bool is_used;
    double sum, weight; /* each value times the work that it stands for, and all that work */
    double waiting_sum; /* of the values that were reported since the bar last advanced */
    int64_t waiting_count;
} measure;

struct wk_progress {
    char label[NAME_SIZE], unit[NAME_SIZE];
    int descriptor;
    bool on_terminal, line_is_open;
    int64_t initial, done, total;
    double started_at, drawn_at;
    measure measures[MAX_MEASURES];
};

/* Drawing allocates nothing, since it also happens in a destructor. */
typedef struct line {
    char text[LINE_SIZE];
} line;

WK_PRINTF_LIKE(2, 3) static void append(line *to, const char *format, ...)
{
    size_t length = strlen(to->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(to->text + length, sizeof to->text - length, format, arguments);
    va_end(arguments);
}

static double seconds_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static void append_duration(line *to, double seconds)
{
    long whole = seconds < 1e9 ? (long)(seconds + 0.5) : 0;
    if (whole >= 3600)
        append(to, "%ld:%02ld:%02ld", whole / 3600, whole / 60 % 60, whole % 60);
    else
        append(to, "%ld:%02ld", whole / 60, whole % 60);
}

static line describe_figures(const wk_progress *progress)
{
    line figures = {""};
    int digits = snprintf(NULL, 0, "%" PRId64, progress->total);
    append(&figures, "%*" PRId64 "/%" PRId64, digits, progress->done, progress->total);
    for (const measure *m = progress->measures; m < progress->measures + MAX_MEASURES; m++) {
        if (m->weight > 0)
            append(&figures, "  %s %#.4g", m->name, m->sum / m->weight);
    }
    double elapsed = seconds_now() - progress->started_at;
    double rate = elapsed > 0 ? (double)(progress->done - progress->initial) / elapsed : 0;
    if (rate <= 0)
        return figures;
    int64_t left = progress->total - progress->done;
    append(&figures, "  %.*f %s/s  ", rate < 100 ? 2 : 0, rate, progress->unit);
    append_duration(&figures, left > 0 ? (double)left / rate : elapsed);
    append(&figures, left > 0 ? " left" : " in all");
    return figures;
}

static double fraction_done(const wk_progress *progress)
{
    return progress->total > 0 ? (double)progress->done / (double)progress->total : 1;
}

static int terminal_columns(int descriptor)
{
    struct winsize size;
    bool known = ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_col > 1;
    return known ? size.ws_col : DEFAULT_COLUMNS;
}

static void draw_on_terminal(wk_progress *progress)
{
    /* A line that reached the last column would wrap, and could not be drawn over. */
    int room = terminal_columns(progress->descriptor) - 1;
    line figures = describe_figures(progress), whole = {""};
    int width = room - (int)(strlen(progress->label) + strlen(figures.text) + strlen(" [] "));
    width = width < WIDEST_BAR ? width - width % NARROWEST_BAR : WIDEST_BAR;
    int filled = (int)(fraction_done(progress) * width);
    append(&whole, "%s %s", progress->label, width > 0 ? "[" : "");
    for (int i = 0; i < width; i++)
        append(&whole, "%c", i < filled ? '=' : i == filled ? '>' : ' ');
    append(&whole, "%s%s", width > 0 ? "] " : "", figures.text);

    progress->line_is_open = progress->done < progress->total;
    progress->drawn_at = seconds_now();
    whole.text[room < LINE_SIZE ? room : LINE_SIZE - 1] = '\0';
    wk_mask_controls(whole.text);
    dprintf(progress->descriptor, "\r%s\x1b[K%s", whole.text, progress->line_is_open ? "" : "\n");
}

static void end_line(void *self)
{
    wk_progress *progress = self;
    if (progress->line_is_open) {
        draw_on_terminal(progress);
        dprintf(progress->descriptor, "\n");
    }
}

void wk_progress_opts_init(wk_progress_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_progress_opts, opts, size, .unit = "items", .descriptor = STDERR_FILENO);
}

wk_progress *wk_progress_new(const char *label, int64_t total, const wk_progress_opts *opts)
{
    API_CALL;
    wk_progress_opts options = READ_OPTS(wk_progress_opts, opts);
    if (!READY(label) || !PRESENT(options.unit))
        return NULL;
    if (options.initial < 0 || options.initial > total)
        return fail_null(WK_ERROR_ARGUMENT, "a bar cannot start at %" PRId64 " of %" PRId64,
                         options.initial, total);
    wk_progress *progress = wk_handle_new_of("wk_progress", sizeof *progress, end_line);
    if (!progress)
        return NULL;
    const char *terminal = getenv("TERM");
    *progress = (wk_progress){
        .descriptor = options.descriptor,
        .on_terminal = isatty(options.descriptor) && !(terminal && strcmp(terminal, "dumb") == 0),
        .initial = options.initial,
        .done = options.initial,
        .total = total,
        .started_at = seconds_now(),
    };
    snprintf(progress->label, NAME_SIZE, "%s", label);
    snprintf(progress->unit, NAME_SIZE, "%s", options.unit);
    return progress;
}

wk_status wk_progress_report(wk_progress *progress, const char *name, double value)
{
    API_CALL;
    if (!READY(progress) || !PRESENT(name))
        return wk_error();
    for (measure *m = progress->measures; m < progress->measures + MAX_MEASURES; m++) {
        if (!m->is_used)
            snprintf(m->name, NAME_SIZE, "%s", name);
        m->is_used = true;
        if (strncmp(m->name, name, NAME_SIZE - 1) == 0) {
            m->waiting_sum += value;
            m->waiting_count++;
            return WK_OK;
        }
    }
    wk_fail(WK_ERROR_ARGUMENT, "a bar shows %d names, and has no room for \"%s\"", MAX_MEASURES,
            name);
    return wk_error();
}

/* So a small last batch counts for as little as it does in the epoch's loss. */
static void weigh_reports(wk_progress *progress, int64_t work)
{
    for (measure *m = progress->measures; m < progress->measures + MAX_MEASURES; m++) {
        if (m->waiting_count == 0 || work == 0)
            continue;
        m->sum += m->waiting_sum / (double)m->waiting_count * (double)work;
        m->weight += (double)work;
        m->waiting_sum = 0;
        m->waiting_count = 0;
    }
}

wk_status wk_progress_advance(wk_progress *progress, int64_t count)
{
    API_CALL;
    if (count < 0)
        wk_fail(WK_ERROR_ARGUMENT, "a bar cannot advance by %" PRId64, count);
    if (!READY(progress) || progress->done == progress->total)
        return wk_error();
    weigh_reports(progress, count);
    int lines_before = (int)(fraction_done(progress) * PLAIN_LINES);
    bool finishes = count >= progress->total - progress->done;
    progress->done = finishes ? progress->total : progress->done + count;

    if (progress->on_terminal) {
        if (finishes || seconds_now() - progress->drawn_at >= redraw_seconds)
            draw_on_terminal(progress);
    } else if ((int)(fraction_done(progress) * PLAIN_LINES) > lines_before) {
        line figures = describe_figures(progress), whole = {""};
        append(&whole, "%s %s", progress->label, figures.text);
        wk_mask_controls(whole.text);
        dprintf(progress->descriptor, "%s\n", whole.text);
    }
    return WK_OK;
}
