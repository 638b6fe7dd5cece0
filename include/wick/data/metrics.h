/* A log of named series, such as losses by step, that is saved as CSV or drawn as SVG. Files are
 * replaced whole or not at all, and the host's locale changes nothing in them. */
#ifndef WICK_DATA_METRICS_H
#define WICK_DATA_METRICS_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_metrics wk_metrics;

/* An empty log. */
wk_metrics *wk_metrics_new(void);

/* Appends a point to the series `name`, which starts with its first. The steps of a series must
 * increase, and lie between 0 and 2^53. */
wk_status wk_metrics_add(wk_metrics *metrics, const char *name, int64_t step, double value);

/* Writes a column "step" and one for each series, with 9 significant digits. A cell is empty where
 * its series has no point. Names pass through wk_mask_controls, as in charts, and one that a
 * spreadsheet would take for a formula gets an apostrophe before it. */
wk_status wk_metrics_save_csv(const wk_metrics *metrics, const char *path);

typedef struct wk_plot_opts {
    size_t struct_size;
    const char *title; /* NULL: none */
    const char *match; /* NULL: all series. Else those whose names contain this, such as "loss" */
    bool log_scale;    /* false */
} wk_plot_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_plot_opts_init(wk_plot_opts *opts, size_t size);

/* Draws the series as curves over their steps. A value that is not finite, or on a log scale not
 * positive, leaves a gap. Having no point to draw is an error. */
wk_status wk_metrics_save_svg(const wk_metrics *metrics, const char *path,
                              const wk_plot_opts *opts);

/* A copy of each series as float64 [points, 2], steps then values, for a checkpoint. */
wk_named_tensors wk_metrics_state_dict(const wk_metrics *metrics);

/* Replaces all series with those of such a state. On failure it changes nothing. */
wk_status wk_metrics_load_state_dict(wk_metrics *metrics, wk_named_tensors state);

WK_END_API

#endif
