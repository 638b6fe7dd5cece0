/* Sending batches through a training plan, where the model can have one. */
#include "cli/train/training.h"

#include "cli/device.h"
#include <inttypes.h>

enum {
    MOST_PLANNED_SIZES = 256 /* the loss reads the batch size, so each is traced */
};

static wk_tensors planned_loss(wk_tensors batch, void *user)
{
    session *run = user;
    wk_tensor *target = wk_tensor_at(batch, run->data.input_count);
    return loss_terms(&run->goal, first_output(run, batch), target, &run->plan.label_classes);
}

static wk_tensors blank_batch(const dataset *data, int64_t count)
{
    wk_tensors sample = fetch_batch(data, wk_narrow(data->training, 0, 0, 1), false);
    wk_tensor **items = wk_handle_new((sample.count + 1) * sizeof *items, NULL);
    for (int64_t i = 0; items && i < sample.count; i++) {
        wk_dims shape = wk_shape(sample.items[i]);
        if (data->fields[i].batch_axis != NO_BATCH_AXIS)
            shape.items[data->fields[i].batch_axis] = count;
        items[i] = wk_expand(sample.items[i], shape);
    }
    return wk_tensor_list(items, sample.count);
}

static const char *batch_axes(const dataset *data, wk_tensors batch, const char *range)
{
    const char *inputs = NULL;
    for (int64_t i = 0; i < batch.count; i++) {
        const char *axes = NULL;
        for (int axis = 0; axis < wk_dim(batch.items[i]); axis++)
            axes = listed(axes, axis == data->fields[i].batch_axis ? range : "_");
        inputs = listed(inputs, format("field%" PRId64 "[%s]", i, axes ? axes : ""));
    }
    return inputs;
}

static int64_t common_divisor(int64_t a, int64_t b)
{
    return b ? common_divisor(b, a % b) : a;
}

/* For batches of `least` and of `most` samples. */
static bool try_plan(session *run, int64_t least, int64_t most)
{
    wk_clear_error();
    int64_t step = common_divisor(most, least);
    if (most - least >= step * MOST_PLANNED_SIZES)
        return false;
    wk_scope *scope = wk_scope_open();
    wk_tensors batch = copied_to_device(blank_batch(&run->data, most));
    const char *range = format("batch=%" PRId64 "..%" PRId64 "%%%" PRId64, least, most, step);
    const char *inputs = least < most ? batch_axes(&run->data, batch, range) : NULL;
    run->plan.passes = wk_scope_return(
        scope, wk_training_plan_new(planned_loss, run, batch, run->optimizer,
                                    WK_OPTS(wk_training_plan_opts, .inputs = inputs)));
    run->plan.least = least;
    return run->plan.passes;
}

/* Only ordinary ops give float64 products to OpenBLAS, which is faster than a plan's kernels. */
static bool trains_in_float64(const session *run)
{
    for (int64_t i = 0; i < run->weights.masters.count; i++)
        if (wk_dtype_of(run->weights.masters.items[i]) == WK_FLOAT64)
            return true;
    return false;
}

/* A lone last sample may need its batch norms in another mode. */
void plan_training(session *run)
{
    int64_t samples = wk_numel(run->data.training);
    int64_t most = samples < settings.batch_size ? samples : settings.batch_size;
    if (settings.no_plan || most < 1 || run->fixed_batch || run->weights.has_halves ||
        trains_in_float64(run) || wk_train(run->model) != WK_OK)
        return;
    int64_t last = settings.drop_last ? 0 : samples % most;
    if ((last > 1 && try_plan(run, last, most)) || try_plan(run, most, most))
        return;
    const char *reason = format("%s", wk_error_message());
    bool is_the_plans_limit = wk_error() == WK_ERROR_TRACE;
    wk_clear_error(); /* any other fault comes again in the first step */
    if (is_the_plans_limit)
        note("training without a plan, since %s", reason);
}

/* A run that fails has changed nothing, so the ordinary one can follow and say what is wrong. */
bool process_by_plan(const session *run, wk_tensors batch, int64_t count, tally *sums)
{
    if (!run->plan.passes || count < run->plan.least || !ok())
        return false;
    if (run->plan.label_classes)
        check_labels(&run->data, wk_tensor_at(batch, run->data.input_count),
                     run->plan.label_classes);
    if (!ok())
        return false;
    *sums = tally_of(wk_training_plan_backward(run->plan.passes, copied_to_device(batch)));
    bool has_run = ok();
    wk_clear_error();
    return has_run;
}
