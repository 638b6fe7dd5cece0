/* Loaders: a data set as an endless run of batches, one epoch after another.
 *
 *     while (wk_error() == WK_OK && wk_loader_epoch(loader) < epochs) {
 *         wk_scope *scope = wk_scope_open();
 *         wk_tensors batch = wk_loader_next(loader);
 *         ...
 *         wk_scope_close(scope);
 *     }
 *
 * The order of an epoch depends on the seed and the epoch's number alone. One thread at a time may
 * use a loader.
 */
#ifndef WICK_DATA_LOADER_H
#define WICK_DATA_LOADER_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_loader wk_loader;

typedef struct wk_loader_opts {
    size_t struct_size;
    bool shuffle;   /* false */
    bool drop_last; /* false: the last batch of an epoch may be smaller */
    uint64_t seed;  /* 0: of the shuffling */

    /* 0 and 1. Of each epoch's order, this loader takes the samples rank, rank + world_size and so
     * on. So that all ranks get equally many, the order repeats its start, or with `drop_last`
     * loses its end. All ranks must have the same seed. */
    int rank;
    int world_size;
} wk_loader_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_loader_opts_init(wk_loader_opts *opts, size_t size);

/* A loader over tensors whose first dimension counts the samples. It retains them. A data set that
 * gives no batch is an error. */
wk_loader *wk_loader_from_tensors(wk_tensors tensors, int64_t batch_size,
                                  const wk_loader_opts *opts);

/* The tensors of one sample, with no batch dimension. To fail, it records an error. */
typedef wk_tensors (*wk_sample_function)(int64_t index, void *user);

/* A loader over `count` samples that `sample` makes on demand, on the calling thread. Those of one
 * batch must agree in their number of tensors, and in shapes and dtypes. */
wk_loader *wk_loader_from_function(int64_t count, wk_sample_function sample, void *user,
                                   wk_destructor destroy, int64_t batch_size,
                                   const wk_loader_opts *opts);

/* The next batch, as new tensors. After an epoch's last comes the next epoch's first. A call that
 * fails does not move the loader. */
wk_tensors wk_loader_next(wk_loader *loader);

/* The number of batches in an epoch, or -1 on failure. */
int64_t wk_loader_length(const wk_loader *loader);

/* The epoch of the next batch, counted from 0, or -1 on failure. */
int64_t wk_loader_epoch(const wk_loader *loader);

/* The place of the next batch in its epoch, counted from 0, or -1 on failure. */
int64_t wk_loader_position(const wk_loader *loader);

/* Makes the next batch the one at that place. A position of wk_loader_length is the start of the
 * following epoch. */
wk_status wk_loader_seek(wk_loader *loader, int64_t epoch, int64_t position);

/* The seed and the place, for a checkpoint. It is the same on every rank. */
wk_named_tensors wk_loader_state_dict(const wk_loader *loader);

/* Goes on from such a state. It fails, and changes nothing, if that came from a loader with another
 * number of samples, `shuffle` or `drop_last`, or the same world size and another batch size. With
 * another world size it goes on from the batch that holds the first sample not yet used. */
wk_status wk_loader_load_state_dict(wk_loader *loader, wk_named_tensors state);

WK_END_API

#endif
