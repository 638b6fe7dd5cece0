#include "data/report/metrics.h"

#include <math.h>
#include <string.h>

static const int64_t largest_step = INT64_C(1) << 53;

static void destroy_series(void *self)
{
    wk_release(((series *)self)->points);
    wk_release(((series *)self)->next);
}

static void destroy_metrics(void *self)
{
    wk_release(((wk_metrics *)self)->first);
}

wk_metrics *wk_metrics_new(void)
{
    return failed() ? NULL : wk_handle_new_of("wk_metrics", sizeof(wk_metrics), destroy_metrics);
}

static series *find_or_add_series(wk_metrics *metrics, const char *name)
{
    series **link = &metrics->first;
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (*link)
        return *link;
    wk_scope *scope = wk_scope_open();
    buffer *points = buffer_new();
    series *added = points ? wk_handle_new(sizeof *added + strlen(name) + 1, destroy_series) : NULL;
    if (added) {
        added->points = wk_keep(points);
        memcpy(added->name, name, strlen(name) + 1);
        *link = wk_keep(added);
    }
    wk_scope_close(scope);
    return *link;
}

wk_status wk_metrics_add(wk_metrics *metrics, const char *name, int64_t step, double value)
{
    API_CALL;
    if (step < 0 || step > largest_step)
        wk_fail(WK_ERROR_ARGUMENT, "the step %" PRId64 " is not between 0 and 2^53", step);
    series *to = READY(metrics) && PRESENT(name) ? find_or_add_series(metrics, name) : NULL;
    if (!to)
        return wk_error();
    int64_t count = BUFFER_COUNT(to->points, point);
    int64_t last = count > 0 ? (int64_t)BUFFER_ITEMS(to->points, point)[count - 1].step : -1;
    if (step <= last)
        wk_fail(WK_ERROR_ARGUMENT,
                "the steps of \"%s\" must increase, but %" PRId64 " follows %" PRId64, name, step,
                last);
    buffer_append(to->points, &(point){(double)step, value}, sizeof(point));
    return wk_error();
}

static int64_t count_series(const wk_metrics *metrics)
{
    int64_t count = 0;
    for (const series *s = metrics->first; s; s = s->next)
        count++;
    return count;
}

/* A spreadsheet runs a cell that starts like a formula, and may start one after a semicolon. */
static void append_csv_name(buffer *text, const char *name)
{
    const char *quote = strpbrk(name, ",;\"") ? "\"" : "";
    buffer_format(text, ",%s", quote);
    bool starts_cell = true;
    for (name = masked_copy(name); *name; name++) {
        if (starts_cell && strchr("=+-@", *name))
            buffer_format(text, "'");
        buffer_format(text, *name == '"' ? "\"%c" : "%c", *name);
        starts_cell = *name == ';' || (starts_cell && strchr(" \"", *name));
    }
    buffer_format(text, "%s", quote);
}

/* The step of point `index`, or infinity past the last. */
static double step_at(const series *s, int64_t index)
{
    return index < BUFFER_COUNT(s->points, point) ? BUFFER_ITEMS(s->points, point)[index].step
                                                  : INFINITY;
}

/* Writes the lowest step that remains, and moves the cursor of each series that has it. */
static bool append_csv_row(buffer *text, const wk_metrics *metrics, int64_t *cursors)
{
    double step = INFINITY;
    int64_t *cursor = cursors;
    for (const series *s = metrics->first; s; s = s->next)
        step = fmin(step, step_at(s, *cursor++));
    if (isinf(step))
        return false;
    buffer_format(text, "%.0f", step);
    cursor = cursors;
    for (const series *s = metrics->first; s; s = s->next, cursor++) {
        if (step_at(s, *cursor) == step)
            buffer_format(text, ",%.9g", BUFFER_ITEMS(s->points, point)[(*cursor)++].value);
        else
            buffer_format(text, ",");
    }
    return buffer_format(text, "\n");
}

wk_status wk_metrics_save_csv(const wk_metrics *metrics, const char *path)
{
    API_CALL;
    if (!READY(metrics) || !PRESENT(path))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    int64_t *cursors = data_allocate((size_t)count_series(metrics), sizeof *cursors);
    buffer *text = buffer_new();
    buffer_format(text, "step");
    for (const series *s = metrics->first; s; s = s->next)
        append_csv_name(text, s->name);
    for (bool more = buffer_format(text, "\n"); more;)
        more = append_csv_row(text, metrics, cursors);
    buffer_save(text, path);
    wk_scope_close(scope);
    return wk_error();
}

wk_named_tensors wk_metrics_state_dict(const wk_metrics *metrics)
{
    API_CALL;
    if (!READY(metrics))
        return (wk_named_tensors){0};
    wk_named_tensor *items = data_allocate((size_t)count_series(metrics), sizeof *items);
    int64_t count = 0;
    wk_share(metrics->first); /* for the names */
    for (const series *s = metrics->first; items && s; s = s->next) {
        wk_dims shape = WK_DIMS(BUFFER_COUNT(s->points, point), 2);
        items[count++] =
            (wk_named_tensor){s->name, wk_from_array(s->points->bytes, WK_FLOAT64, shape, NULL)};
    }
    return failed() ? (wk_named_tensors){0} : (wk_named_tensors){items, count};
}

static bool load_series(wk_metrics *metrics, wk_named_tensor saved)
{
    if (!PRESENT(saved.name) || !PRESENT(saved.tensor))
        return false;
    if (wk_dim(saved.tensor) != 2 || wk_size(saved.tensor, 1) != 2)
        return fail(WK_ERROR_SHAPE, "the series \"%s\" is not of shape [points, 2]", saved.name);
    int64_t count = wk_size(saved.tensor, 0);
    point *points = data_allocate((size_t)count, sizeof *points);
    wk_to_array(saved.tensor, points, WK_FLOAT64, 2 * count);
    for (int64_t i = 0; i < count && !failed(); i++) {
        int64_t step = fabs(points[i].step) <= (double)largest_step ? (int64_t)points[i].step : -1;
        wk_metrics_add(metrics, saved.name, step, points[i].value);
    }
    return !failed();
}

wk_status wk_metrics_load_state_dict(wk_metrics *metrics, wk_named_tensors state)
{
    API_CALL;
    if (state.count < 0)
        wk_fail(WK_ERROR_ARGUMENT, "a list cannot have %" PRId64 " series", state.count);
    if (!READY(metrics) || (state.count > 0 && !PRESENT(state.items)))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    wk_metrics *loaded = wk_metrics_new();
    bool valid = loaded;
    for (int64_t i = 0; valid && i < state.count; i++)
        valid = load_series(loaded, state.items[i]);
    if (valid)
        wk_set(&metrics->first, loaded->first);
    wk_scope_close(scope);
    return wk_error();
}
