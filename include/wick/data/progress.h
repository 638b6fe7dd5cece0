/* A progress bar:
 *
 *     epoch 1 [==========>         ] 32000/60000  loss 0.4312  9120 images/s  0:03 left
 *
 * On a terminal it redraws one line. Elsewhere it prints a plain line at each tenth of the work.
 */
#ifndef WICK_DATA_PROGRESS_H
#define WICK_DATA_PROGRESS_H

#include <wick/error.h>

WK_BEGIN_API

typedef struct wk_progress wk_progress;

typedef struct wk_progress_opts {
    size_t struct_size;
    const char *unit; /* "items": what is counted */
    int descriptor;   /* 2, standard error: the open file to write to */
    int64_t initial;  /* 0: the work that a resumed run has already done */
} wk_progress_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_progress_opts_init(wk_progress_opts *opts, size_t size);

/* A bar for `total` units of work. It ends its line when they are done, or when it is released. */
wk_progress *wk_progress_new(const char *label, int64_t total, const wk_progress_opts *opts);

/* Adds a measurement, such as one step's loss. The bar shows the mean of each of up to 4 names, in
 * which a value weighs as much as the work that the next wk_progress_advance counts. */
wk_status wk_progress_report(wk_progress *progress, const char *name, double value);

/* Counts `count` more units as done, and draws the bar if that is due. */
wk_status wk_progress_advance(wk_progress *progress, int64_t count);

WK_END_API

#endif
