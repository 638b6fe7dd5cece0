#include <string.h>
#include <wick/data/loader.h>

#include "data/call.h"

struct wk_loader {
    wk_loader_opts options;
    int64_t sample_count, batch_size;
    int64_t share;  /* the samples that this rank takes in an epoch */
    int64_t length; /* the batches that they make */
    int64_t epoch, position;
    wk_tensor *order; /* this epoch's shuffle, or NULL until it is needed */

    wk_sample_function sample; /* NULL for a loader over `tensors` */
    void *user;
    wk_destructor destroy;
    int64_t tensor_count;
    wk_tensor *tensors[];
};

void wk_loader_opts_init(wk_loader_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_loader_opts, opts, size, .world_size = 1);
}

static void destroy_loader(void *self)
{
    wk_loader *loader = self;
    for (int64_t i = 0; i < loader->tensor_count; i++)
        wk_release(loader->tensors[i]);
    wk_release(loader->order);
    if (loader->destroy)
        loader->destroy(loader->user);
}

static int64_t count_parts(int64_t total, int64_t part, bool whole_only)
{
    return total / part + (!whole_only && total % part != 0);
}

static wk_loader *loader_new(int64_t sample_count, int64_t batch_size, int64_t tensor_count,
                             const wk_loader_opts *opts)
{
    wk_loader_opts options = READ_OPTS(wk_loader_opts, opts);
    if (failed())
        return NULL;
    if (batch_size < 1)
        return fail_null(WK_ERROR_ARGUMENT, "the batch size is %" PRId64, batch_size);
    if (options.rank < 0 || options.rank >= options.world_size)
        return fail_null(WK_ERROR_ARGUMENT, "there is no rank %d in a world of size %d",
                         options.rank, options.world_size);
    int64_t share = count_parts(sample_count, options.world_size, options.drop_last);
    int64_t length = count_parts(share, batch_size, options.drop_last);
    if (sample_count < 1 || length < 1)
        return fail_null(WK_ERROR_ARGUMENT, "%" PRId64 " samples give no batch of %" PRId64,
                         sample_count, batch_size);

    size_t size = sizeof(wk_loader) + (size_t)tensor_count * sizeof(wk_tensor *);
    wk_loader *loader = wk_handle_new_of("wk_loader", size, destroy_loader);
    if (loader)
        *loader = (wk_loader){.options = options,
                              .sample_count = sample_count,
                              .batch_size = batch_size,
                              .share = share,
                              .length = length,
                              .tensor_count = tensor_count};
    return loader;
}

static bool check_tensors(wk_tensors tensors)
{
    if (!tensors.items || tensors.count < 1)
        return fail(WK_ERROR_ARGUMENT, "the list of tensors is empty");
    for (int64_t i = 0; i < tensors.count; i++) {
        if (!tensors.items[i] || wk_dim(tensors.items[i]) == 0)
            return fail(WK_ERROR_ARGUMENT, "tensor %" PRId64 " is NULL or has no dimensions", i);
        int64_t count = wk_size(tensors.items[i], 0), first = wk_size(tensors.items[0], 0);
        if (count != first)
            return fail(WK_ERROR_SHAPE,
                        "tensor %" PRId64 " has %" PRId64 " samples, but tensor 0 has %" PRId64, i,
                        count, first);
    }
    return true;
}

wk_loader *wk_loader_from_tensors(wk_tensors tensors, int64_t batch_size,
                                  const wk_loader_opts *opts)
{
    API_CALL;
    if (failed() || !check_tensors(tensors))
        return NULL;
    wk_loader *loader = loader_new(wk_size(tensors.items[0], 0), batch_size, tensors.count, opts);
    for (int64_t i = 0; loader && i < tensors.count; i++)
        loader->tensors[i] = wk_keep(tensors.items[i]);
    return loader;
}

wk_loader *wk_loader_from_function(int64_t count, wk_sample_function sample, void *user,
                                   wk_destructor destroy, int64_t batch_size,
                                   const wk_loader_opts *opts)
{
    API_CALL;
    wk_loader *loader =
        (!failed() && FUNCTION_PRESENT(sample)) ? loader_new(count, batch_size, 0, opts) : NULL;
    if (loader) {
        loader->sample = sample;
        loader->user = user;
        loader->destroy = destroy;
    } else if (destroy) {
        destroy(user);
    }
    return loader;
}

static const int64_t *shuffled_order(wk_loader *loader)
{
    if (!loader->order) {
        /* A large odd factor, so that neighbouring seeds share no epochs. */
        uint64_t seed = loader->options.seed * 0x9e3779b97f4a7c15U + (uint64_t)loader->epoch;
        wk_set(&loader->order,
               wk_randperm(loader->sample_count,
                           WK_OPTS(wk_tensor_opts, .generator = wk_generator_new(seed))));
    }
    return wk_const_data(loader->order);
}

/* The samples of the next batch, as an int64 vector. */
static wk_tensor *next_indices(wk_loader *loader)
{
    int64_t first = loader->position * loader->batch_size, left = loader->share - first;
    int64_t count = left < loader->batch_size ? left : loader->batch_size;
    const int64_t *order = loader->options.shuffle ? shuffled_order(loader) : NULL;
    int64_t *indices = failed() ? NULL : data_allocate((size_t)count, sizeof *indices);
    for (int64_t i = 0; indices && i < count; i++) {
        uint64_t turn = (uint64_t)(first + i) * loader->options.world_size + loader->options.rank;
        int64_t place = (int64_t)(turn % (uint64_t)loader->sample_count);
        indices[i] = order ? order[place] : place;
    }
    return wk_from_array(indices, WK_INT64, WK_DIMS(count), NULL);
}

static wk_tensors gather_rows(const wk_loader *loader, wk_tensor *indices)
{
    wk_tensor **batch = data_allocate((size_t)loader->tensor_count, sizeof *batch);
    for (int64_t i = 0; batch && i < loader->tensor_count; i++)
        batch[i] = wk_index_select(loader->tensors[i], 0,
                                   wk_to_device(indices, wk_device_of(loader->tensors[i])));
    return (wk_tensors){batch, loader->tensor_count};
}

static bool are_alike(const wk_tensor *a, const wk_tensor *b)
{
    wk_dims first = wk_shape(a), second = wk_shape(b);
    return !failed() && wk_dtype_of(a) == wk_dtype_of(b) && first.count == second.count &&
           memcmp(first.items, second.items, (size_t)first.count * sizeof *first.items) == 0;
}

/* Tensors for `count` samples like this one. */
static wk_tensors empty_batch(wk_tensors sample, int64_t count)
{
    wk_tensor **batch = data_allocate((size_t)sample.count, sizeof *batch);
    for (int64_t i = 0; batch && i < sample.count; i++) {
        wk_dims shape = wk_shape(wk_unsqueeze(sample.items[i], 0));
        shape.items[0] = count;
        batch[i] = wk_empty(shape, WK_OPTS(wk_tensor_opts, .dtype = wk_dtype_of(sample.items[i]),
                                           .device = wk_device_of(sample.items[i])));
    }
    return (wk_tensors){batch, sample.count};
}

static bool store_sample(wk_tensors batch, int64_t row, wk_tensors sample)
{
    for (int64_t i = 0; sample.count == batch.count && i < batch.count; i++) {
        wk_tensor *target = wk_select(batch.items[i], 0, row);
        if (!are_alike(target, sample.items[i]))
            return false;
        wk_copy_(target, sample.items[i]);
    }
    return sample.count == batch.count;
}

/* Each sample is copied at once, so the function may reuse its list and its tensors. */
static wk_tensors collect_samples(const wk_loader *loader, const wk_tensor *index_vector)
{
    const int64_t *indices = wk_const_data(index_vector), count = wk_numel(index_vector);
    wk_tensors batch = {0};
    for (int64_t row = 0; row < count && !failed(); row++) {
        wk_scope *scope = wk_scope_open();
        const char *outer = wk_enter_call(NULL);
        wk_tensors sample = loader->sample(indices[row], loader->user);
        wk_leave_call(outer);
        if (!sample.items || sample.count < 1)
            wk_fail(WK_ERROR_ARGUMENT, "sample %" PRId64 " has no tensors", indices[row]);
        else if (!failed() && row == 0)
            batch = empty_batch(sample, count);
        if (sample.items && batch.items && !store_sample(batch, row, sample))
            wk_fail(WK_ERROR_SHAPE,
                    "the samples %" PRId64 " and %" PRId64 " of one batch differ in shape, "
                    "dtype or number of tensors",
                    indices[0], indices[row]);
        if (row == 0)
            batch = wk_scope_return_tensors(scope, batch);
        else
            wk_scope_close(scope);
    }
    return batch;
}

wk_tensors wk_loader_next(wk_loader *loader)
{
    API_CALL;
    if (!READY(loader))
        return (wk_tensors){0};
    wk_scope *scope = wk_scope_open();
    wk_tensor *indices = next_indices(loader);
    wk_tensors batch = wk_scope_return_tensors(
        scope, loader->sample ? collect_samples(loader, indices) : gather_rows(loader, indices));
    wk_loader_seek(loader, loader->epoch, loader->position + 1);
    return batch;
}

int64_t wk_loader_length(const wk_loader *loader)
{
    API_CALL;
    return PRESENT(loader) ? loader->length : -1;
}

int64_t wk_loader_epoch(const wk_loader *loader)
{
    API_CALL;
    return PRESENT(loader) ? loader->epoch : -1;
}

int64_t wk_loader_position(const wk_loader *loader)
{
    API_CALL;
    return PRESENT(loader) ? loader->position : -1;
}

wk_status wk_loader_seek(wk_loader *loader, int64_t epoch, int64_t position)
{
    API_CALL;
    if (!READY(loader))
        return wk_error();
    if (epoch < 0 || epoch == INT64_MAX || position < 0 || position > loader->length) {
        wk_fail(WK_ERROR_INDEX,
                "there is no batch %" PRId64 " in epoch %" PRId64 "; an epoch has %" PRId64,
                position, epoch, loader->length);
        return wk_error();
    }
    epoch += position / loader->length;
    if (epoch != loader->epoch)
        wk_set(&loader->order, NULL);
    loader->epoch = epoch;
    loader->position = position % loader->length;
    return WK_OK;
}

/* The state: three numbers that are restored, then the settings that must be the same. */
enum {
    EPOCH,
    POSITION,
    SEED,
    BATCH_SIZE,
    WORLD_SIZE,
    FIRST_SETTING,
    STATE_SIZE = FIRST_SETTING + 3
};

typedef struct loader_state {
    struct {
        const char *name;
        int64_t value;
    } fields[STATE_SIZE];
} loader_state;

static loader_state state_of(const wk_loader *loader)
{
    return (loader_state){{
        [EPOCH] = {"epoch", loader->epoch},
        [POSITION] = {"position", loader->position},
        [SEED] = {"seed", (int64_t)loader->options.seed},
        [BATCH_SIZE] = {"batch_size", loader->batch_size},
        [WORLD_SIZE] = {"world_size", loader->options.world_size},
        {"samples", loader->sample_count},
        {"shuffle", loader->options.shuffle},
        {"drop_last", loader->options.drop_last},
    }};
}

wk_named_tensors wk_loader_state_dict(const wk_loader *loader)
{
    API_CALL;
    wk_named_tensor *items = READY(loader) ? data_allocate(STATE_SIZE, sizeof *items) : NULL;
    if (!items)
        return (wk_named_tensors){0};
    loader_state state = state_of(loader);
    for (int i = 0; i < STATE_SIZE; i++)
        items[i] = (wk_named_tensor){state.fields[i].name, wk_scalar_int(state.fields[i].value)};
    return failed() ? (wk_named_tensors){0} : (wk_named_tensors){items, STATE_SIZE};
}

static int64_t saved_number(wk_named_tensors state, const char *name)
{
    for (int64_t i = 0; state.items && i < state.count; i++) {
        if (state.items[i].name && strcmp(state.items[i].name, name) == 0)
            return wk_item_int(state.items[i].tensor);
    }
    wk_fail(WK_ERROR_ARGUMENT, "the state is not a loader's: it has no \"%s\"", name);
    return -1;
}

/* The batch that holds the first sample which the saved run had not used, or -1 on overflow. */
static int64_t position_for_other_ranks(const wk_loader *loader, const int64_t *saved)
{
    int64_t used;
    if (__builtin_mul_overflow(saved[POSITION], saved[BATCH_SIZE], &used) ||
        __builtin_mul_overflow(used, saved[WORLD_SIZE], &used))
        return -1;
    return used / loader->batch_size / loader->options.world_size;
}

wk_status wk_loader_load_state_dict(wk_loader *loader, wk_named_tensors state)
{
    API_CALL;
    if (!READY(loader))
        return wk_error();
    loader_state own = state_of(loader);
    int64_t saved[STATE_SIZE];
    for (int i = 0; i < STATE_SIZE; i++)
        saved[i] = saved_number(state, own.fields[i].name);
    bool same_ranks = saved[WORLD_SIZE] == loader->options.world_size;
    for (int i = same_ranks ? BATCH_SIZE : FIRST_SETTING; i < STATE_SIZE; i++) {
        if (saved[i] != own.fields[i].value)
            wk_fail(WK_ERROR_ARGUMENT,
                    "the state has %s = %" PRId64 ", but this loader has %" PRId64,
                    own.fields[i].name, saved[i], own.fields[i].value);
    }
    int64_t position = same_ranks ? saved[POSITION] : position_for_other_ranks(loader, saved);
    if (wk_loader_seek(loader, saved[EPOCH], position) == WK_OK) {
        loader->options.seed = (uint64_t)saved[SEED];
        wk_set(&loader->order, NULL);
    }
    return wk_error();
}
