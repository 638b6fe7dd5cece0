/* A metrics log as an SVG chart. */
#include <math.h>
#include <string.h>

#include "data/report/metrics.h"

/* The picture, and the frame of the curves in it. */
enum {
    WIDTH = 800,
    HEIGHT = 450,
    LEFT = 70,
    RIGHT = 640,
    TOP = 45,
    BOTTOM = 400,
    LEGEND_ROW = 20,
    MOST_TICKS = 8
};

/* Beyond this, the arithmetic of an axis would overflow. */
static const double largest_drawn = 1e300;

/* Okabe and Ito's colours, which colour-blind readers can tell apart. */
static const char *const colors[] = {"#0072b2", "#d55e00", "#009e73", "#cc79a7",
                                     "#e69f00", "#56b4e9", "#000000"};

typedef struct axis {
    double low, high, tick;
} axis;

typedef struct chart {
    buffer *svg;
    wk_plot_opts options;
    axis x, y; /* on a log scale, y counts powers of ten */
} chart;

void wk_plot_opts_init(wk_plot_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_plot_opts, opts, size, .log_scale = false);
}

static bool is_shown(const chart *plot, const series *s)
{
    return !plot->options.match || strstr(s->name, plot->options.match);
}

/* NaN for a value that leaves a gap. */
static double height_of(const chart *plot, double value)
{
    double height = plot->options.log_scale ? log10(value) : value;
    return fabs(height) <= largest_drawn ? height : NAN;
}

static void widen(axis *a, double value)
{
    a->low = fmin(a->low, value);
    a->high = fmax(a->high, value);
}

/* Chooses ticks at 1, 2 or 5 times a power of ten, and moves the ends out to them. */
static void round_axis(axis *a, double least_tick)
{
    double size = fmax(fabs(a->low), fabs(a->high));
    double rough = fmax((a->high - a->low) / MOST_TICKS, size > 1e-290 ? size * 1e-5 : 1);
    double power = pow(10, floor(log10(rough))), digit = rough / power;
    a->tick = fmax(least_tick, power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10));
    a->low = floor(a->low / a->tick) * a->tick;
    a->high = fmax(ceil(a->high / a->tick) * a->tick, a->low + a->tick);
}

static bool fit_axes(chart *plot, const wk_metrics *metrics)
{
    plot->x = plot->y = (axis){INFINITY, -INFINITY, 0};
    for (const series *s = metrics->first; s; s = s->next) {
        const point *points = BUFFER_ITEMS(s->points, point);
        for (int64_t i = 0; is_shown(plot, s) && i < BUFFER_COUNT(s->points, point); i++) {
            widen(&plot->x, points[i].step);
            widen(&plot->y, height_of(plot, points[i].value));
        }
    }
    if (isinf(plot->y.low))
        return fail(WK_ERROR_ARGUMENT, "there is no point to draw");
    round_axis(&plot->x, 1);
    round_axis(&plot->y, plot->options.log_scale ? 1 : 0);
    return true;
}

static double pixel_of(axis a, double value, double low_pixel, double high_pixel)
{
    return low_pixel + (value - a.low) / (a.high - a.low) * (high_pixel - low_pixel);
}

static void draw_text(chart *plot, double x, double y, const char *style, const char *text)
{
    buffer_format(plot->svg, "<text x='%.1f' y='%.1f' %s>", x, y, style);
    for (text = masked_copy(text); *text; text++) {
        if (strchr("<>&", *text))
            buffer_format(plot->svg, "&#%d;", *text);
        else
            buffer_append(plot->svg, text, 1);
    }
    buffer_format(plot->svg, "</text>\n");
}

static int count_intervals(axis a)
{
    return (int)lround((a.high - a.low) / a.tick);
}

static void draw_grid(chart *plot)
{
    for (int i = 0; i <= count_intervals(plot->x); i++) {
        double step = plot->x.low + i * plot->x.tick, x = pixel_of(plot->x, step, LEFT, RIGHT);
        buffer_format(plot->svg,
                      "<path d='M%.1f %dV%d' stroke='#ddd'/>"
                      "<text x='%.1f' y='%d' text-anchor='middle'>%.7g</text>\n",
                      x, TOP, BOTTOM, x, BOTTOM + 18, step);
    }
    for (int i = 0; i <= count_intervals(plot->y); i++) {
        double height = (round(plot->y.low / plot->y.tick) + i) * plot->y.tick;
        double y = pixel_of(plot->y, height, BOTTOM, TOP);
        buffer_format(plot->svg,
                      "<path d='M%d %.1fH%d' stroke='#ddd'/>"
                      "<text x='%d' y='%.1f' text-anchor='end'>%g</text>\n",
                      LEFT, y, RIGHT, LEFT - 8, y + 4,
                      plot->options.log_scale ? pow(10, height) : height);
    }
    draw_text(plot, (LEFT + RIGHT) / 2.0, BOTTOM + 38, "text-anchor='middle'", "step");
}

static void draw_series(chart *plot, const series *s, int number)
{
    const point *points = BUFFER_ITEMS(s->points, point);
    int legend_y = TOP + LEGEND_ROW / 2 + number * LEGEND_ROW;
    buffer_format(plot->svg,
                  "<g fill='none' stroke='%s' stroke-width='1.5' stroke-linecap='round' "
                  "stroke-linejoin='round'><path d='M%d %dh20'/><path class='curve' d='",
                  colors[number % COUNT_OF(colors)], RIGHT + 15, legend_y);
    bool pen_is_down = false;
    for (int64_t i = 0; i < BUFFER_COUNT(s->points, point); i++) {
        double x = pixel_of(plot->x, points[i].step, LEFT, RIGHT);
        double y = pixel_of(plot->y, height_of(plot, points[i].value), BOTTOM, TOP);
        /* The line of no length makes a lone point visible. */
        if (!isnan(y))
            buffer_format(plot->svg, pen_is_down ? "L%.1f %.1f" : "M%.1f %.1fh0", x, y);
        pen_is_down = !isnan(y);
    }
    buffer_format(plot->svg, "'/></g>\n");
    draw_text(plot, RIGHT + 42, legend_y + 4, "", s->name);
}

wk_status wk_metrics_save_svg(const wk_metrics *metrics, const char *path, const wk_plot_opts *opts)
{
    API_CALL;
    chart plot = {.options = READ_OPTS(wk_plot_opts, opts)};
    if (!READY(metrics) || !PRESENT(path) || !fit_axes(&plot, metrics))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    plot.svg = buffer_new();
    buffer_format(plot.svg,
                  "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
                  "viewBox='0 0 %d %d' font-family='sans-serif' font-size='12'>\n"
                  "<rect width='100%%' height='100%%' fill='white'/>\n",
                  WIDTH, HEIGHT, WIDTH, HEIGHT);
    if (plot.options.title)
        draw_text(&plot, LEFT, TOP - 18, "font-size='16'", plot.options.title);
    draw_grid(&plot);
    int number = 0;
    for (const series *s = metrics->first; s; s = s->next) {
        if (is_shown(&plot, s))
            draw_series(&plot, s, number++);
    }
    buffer_format(plot.svg, "</svg>\n");
    buffer_save(plot.svg, path);
    wk_scope_close(scope);
    return wk_error();
}
