/* Sending one batch through the model: whole, or in parts if the model takes only one size. */
#include "cli/device.h"
#include "cli/train/training.h"

wk_tensor *first_output(const session *run, wk_tensors batch)
{
    wk_tensors inputs = {batch.items, batch.count ? run->data.input_count : 0};
    return wk_tensor_at(wk_forward_multi(run->model, copied_to_device(inputs)), 0);
}

static void set_batch_norms_training(wk_module *model, bool training)
{
    wk_modules all = wk_all_modules(model);
    for (int64_t i = 0; i < all.count; i++)
        if (same_text(wk_module_type(all.items[i]), "BatchNormalization"))
            wk_set_training(all.items[i], training);
}

/* One value has no variance, so if a lone sample fails, the running statistics stand in. */
static wk_tensor *output_for(const session *run, wk_tensors batch, int64_t count)
{
    bool was_ok = ok();
    wk_tensor *output = first_output(run, batch);
    if (!was_ok || wk_error() != WK_ERROR_SHAPE || count > 1 || !wk_is_training(run->model))
        return output;
    wk_clear_error();
    set_batch_norms_training(run->model, false);
    output = first_output(run, batch);
    set_batch_norms_training(run->model, true);
    return output;
}

static tally process_whole(const session *run, wk_tensor *indices)
{
    wk_tensors batch = fetch_batch(&run->data, indices, wk_is_grad_enabled());
    tally sums;
    if (wk_is_grad_enabled() && process_by_plan(run, batch, wk_numel(indices), &sums))
        return sums;
    wk_tensor *output = output_for(run, batch, wk_numel(indices));
    wk_tensors terms =
        loss_terms(&run->goal, output, wk_tensor_at(batch, run->data.input_count), NULL);
    if (wk_is_grad_enabled() && ok())
        add_gradients(&run->weights, terms.items[0]);
    return tally_of(terms);
}

/* A part that is too small is filled up with its own samples again, which the loss leaves out. The
 * gradients are those of its summed loss. */
static tally process_part(const session *run, wk_tensor *indices)
{
    int64_t count = wk_numel(indices), size = run->fixed_batch;
    wk_tensor *places = wk_remainder(wk_arange(0, (double)size, 1, NULL), wk_scalar_int(count));
    wk_tensors batch =
        fetch_batch(&run->data, wk_index_select(indices, 0, places), wk_is_grad_enabled());
    wk_tensor *output = first_output(run, batch),
              *target = wk_tensor_at(batch, run->data.input_count);
    if (count < size && ok()) {
        int axis = run->data.fields[run->data.input_count].batch_axis;
        if (axis >= wk_dim(output) || wk_size(output, axis) != size)
            reject("the output %s does not have its samples along axis %d, as the target does",
                   dims_text(wk_shape(output)), axis);
        output = wk_narrow(output, axis, 0, count);
        target = wk_narrow(target, axis, 0, count);
    }
    wk_tensors terms = loss_terms(&run->goal, output, target, NULL);
    tally sums = tally_of(terms);
    if (wk_is_grad_enabled() && sums.count > 0)
        add_gradients(&run->weights, wk_mul(terms.items[0], wk_scalar(sums.count)));
    return sums;
}

static void divide_gradients(wk_tensors masters, double divisor)
{
    for (int64_t i = 0; i < masters.count && ok(); i++) {
        wk_tensor *gradient = wk_grad(masters.items[i]);
        if (gradient)
            wk_div_(gradient, wk_scalar(divisor));
    }
}

tally process_batch(const session *run, wk_tensor *indices)
{
    if (!run->fixed_batch)
        return process_whole(run, indices);
    tally sums = {0};
    for (int64_t start = 0; start < wk_numel(indices) && ok(); start += run->fixed_batch) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *part = wk_slice(indices, 0, start, start + run->fixed_batch, 1);
        sums = add_tallies(sums, process_part(run, part));
        wk_scope_close(scope);
    }
    if (wk_is_grad_enabled() && sums.count > 0)
        divide_gradients(run->weights.masters, sums.count);
    return sums;
}
