/* Branches and loops that an exported file keeps, as If, Loop and Scan.
 *
 * Called eagerly, each is a plain branch or loop with a scope for each trip, and gradients flow
 * through what ran. They nest. A callback may use any tensor besides its inputs, such as weights
 * that it reaches through `user`. The results are tensors of their own, which share no memory.
 *
 * Under a trace each callback is called a few times, whichever way the example goes, and the branch
 * that it does not take gets tensors that have shapes but no values. There a callback may write
 * only to tensors that it made. */
#ifndef WICK_CONTROL_H
#define WICK_CONTROL_H

#include <wick/tensor.h>

WK_BEGIN_API

/* Calls `if_true` or `if_false` with `inputs` and `user`, by a bool tensor of one element. Under a
 * trace both must give as many tensors, of the same dtypes and ranks. Their sizes may differ. */
wk_tensors wk_cond(wk_tensor *condition, wk_function if_true, wk_function if_false, void *user,
                   wk_tensors inputs);

/* Gives a bool tensor of one element. */
typedef wk_tensor *(*wk_predicate)(wk_tensors state, void *user);

typedef struct wk_while_opts {
    size_t struct_size;

    /* 1,000,000. A loop that would take more trips is WK_ERROR_ARGUMENT, and its file fails. To
     * stop quietly instead, count the trips in the state and test that in the predicate. */
    int64_t max_trips;
} wk_while_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_while_opts_init(wk_while_opts *opts, size_t size);

/* While `goes_on` holds for the state, replaces that by what `body` gives for it. Returns the last
 * state. Each of its tensors keeps its dtype and rank, and may change its sizes, as a list of
 * tokens that grows by wk_cat does. A gradient can be exported only if none does. */
wk_tensors wk_while(wk_predicate goes_on, wk_function body, void *user, wk_tensors state,
                    const wk_while_opts *opts);

typedef struct wk_scan_opts {
    size_t struct_size;
    int dim;      /* 0: of the sequences, and of the stacked outputs */
    bool reverse; /* false: go from the last item to the first. Outputs keep their items' places */
} wk_scan_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_scan_opts_init(wk_scan_opts *opts, size_t size);

/* Runs `body` once for each item of the `sequences`, which are at least one and equally long. It
 * gets the state, which may be no tensors, and then an item of each sequence. It gives the next
 * state, and then any outputs for this item. The result is the last state, and then each output
 * stacked. State and outputs keep their dtypes and shapes from trip to trip.
 *
 * For empty sequences, `body` is called once on zeros, to find the shapes of its outputs. */
wk_tensors wk_scan(wk_function body, void *user, wk_tensors state, wk_tensors sequences,
                   const wk_scan_opts *opts);

WK_END_API

#endif
