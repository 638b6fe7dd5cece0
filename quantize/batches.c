/* The caller's data, checked and cut into calls. */
#include "nn/module_device.h"
#include "quantize/quantizer.h"

static bool check_batch(wk_tensors batch, int64_t index)
{
    if (failed() || !check_tensor_list(batch, "input", false))
        return false;
    bool has_elements = false;
    for (int64_t i = 0; i < batch.count; i++) {
        has_elements |= batch.items[i]->numel > 0;
        if (!is_all_finite(batch.items[i]))
            return fail(WK_ERROR_ARGUMENT,
                        "the calibration data is not finite: input %" PRId64 " of batch %" PRId64
                        " holds a NaN or an infinity",
                        i, index);
    }
    return has_elements ||
           fail(WK_ERROR_ARGUMENT,
                "the calibration data is empty: batch %" PRId64 " has no elements", index);
}

static wk_tensors fetch_batch(const quantizer *self)
{
    USER_CALLBACK;
    return self->options.next_batch(self->options.user);
}

/* Its count is -1 if the module does not say. */
static wk_dims declared_shape(const quantizer *self, int64_t input)
{
    const import_state *state = state_if_imported(self->module);
    const wk_onnx_value_infos *inputs =
        state && !state->unit->is_child ? &state->program->info.inputs : NULL;
    return inputs && input < inputs->count ? inputs->items[input].shape : (wk_dims){.count = -1};
}

/* A scalar has no samples, and nor has an input of the one shape that the model takes. */
static bool goes_whole(const quantizer *self, wk_tensors batch, int64_t input)
{
    wk_dims declared = declared_shape(self, input);
    const wk_tensor *x = batch.items[input];
    bool is_same = declared.count == x->rank;
    for (int d = 0; is_same && d < x->rank; d++)
        is_same = declared.items[d] == x->sizes[d];
    return is_same || x->rank == 0;
}

/* The first that has samples, or else the count of inputs. */
static int64_t leading_input(const quantizer *self, wk_tensors batch)
{
    int64_t input = 0;
    while (input < batch.count && goes_whole(self, batch, input))
        input++;
    return input;
}

static int64_t sample_count(const quantizer *self, wk_tensors batch)
{
    int64_t input = leading_input(self, batch);
    return input < batch.count ? batch.items[input]->sizes[0] : 0;
}

/* At least 1, and no more than the batch has unless that is 0. */
static int64_t call_size(const quantizer *self, wk_tensors batch)
{
    wk_dims declared = declared_shape(self, leading_input(self, batch));
    int64_t size = self->options.batch_size, count = sample_count(self, batch);
    if (size == 0 && declared.count > 0)
        size = declared.items[0];
    return max_int64(size > 0 ? min_int64(size, count) : count, 1);
}

static int64_t call_count(const quantizer *self, wk_tensors batch)
{
    return max_int64(ceil_div(sample_count(self, batch), call_size(self, batch)), 1);
}

/* The last call reaches back rather than fall short, since the model may take one size alone. An
 * input that has no row for each sample goes to every call whole. */
static wk_tensors call_inputs(const quantizer *self, wk_tensors batch, int64_t call)
{
    int64_t count = sample_count(self, batch), size = call_size(self, batch);
    wk_tensor **inputs = scope_allocate((size_t)batch.count, sizeof(wk_tensor *));
    for (int64_t i = 0; inputs && i < batch.count; i++) {
        wk_tensor *x = wk_detach(batch.items[i]);
        bool is_cut = x && size < count && !goes_whole(self, batch, i) && x->sizes[0] == count;
        inputs[i] = is_cut ? wk_narrow(x, 0, min_int64(call * size, count - size), size) : x;
    }
    return failed() ? (wk_tensors){0} : (wk_tensors){inputs, batch.count};
}

bool take_first_batch(quantizer *self, wk_tensors data)
{
    const wk_quantize_opts *options = &self->options;
    if (options->next_batch && (data.count != 0 || options->batch_count < 1))
        return fail(WK_ERROR_ARGUMENT,
                    "next_batch needs a batch_count of at least 1, and no `data`");
    if (!options->next_batch && data.count == 0)
        return options->format != WK_QUANTIZE_INT8 ||
               fail(WK_ERROR_ARGUMENT, "the calibration data is empty: static int8 needs a few "
                                       "hundred typical samples, and the other formats need none");
    self->first_batch = options->next_batch ? fetch_batch(self) : data;
    if (!check_batch(self->first_batch, 0))
        return false;
    /* The callback may fill the same tensors again. */
    self->first_call = call_inputs(self, self->first_batch, 0);
    for (int64_t i = 0; options->next_batch && i < self->first_call.count; i++)
        ((wk_tensor **)self->first_call.items)[i] = wk_clone(self->first_call.items[i]);
    return !failed();
}

wk_tensors run_on_cpu(wk_module *module, wk_tensors inputs)
{
    return wk_forward_multi(module, tensors_on(WK_CPU, inputs));
}

wk_tensors run_reference(const quantizer *self, wk_tensors inputs, node_watcher *watcher)
{
    node_watcher *outer = watch_nodes(watcher);
    wk_tensors outputs = run_on_cpu(self->reference, inputs);
    watch_nodes(outer);
    return outputs;
}

/* Whether an input has any other number than the very first that it had. */
static bool varies(const quantizer *self, wk_tensors batch)
{
    for (int64_t i = 0; i < batch.count && i < self->first_call.count && !failed(); i++) {
        wk_tensor *x = batch.items[i], *first = self->first_call.items[i];
        first = first->numel > 0 ? first : x;
        if (x->numel > 0 &&
            wk_item(wk_any(wk_ne(x, wk_select(wk_reshape(first, WK_DIMS(-1)), 0, 0)), WK_NO_DIMS,
                           false)) > 0)
            return true;
    }
    return false;
}

/* Progress counts a callback's batches, or else the calls that the one batch is cut into. */
bool run_all_batches(quantizer *self, node_watcher *watcher)
{
    bool has_callback = self->options.next_batch;
    int64_t batch_count = has_callback ? self->options.batch_count : 1, done = 0;
    int64_t total = has_callback ? batch_count : call_count(self, self->first_batch);
    bool has_varied = false;
    tell_progress(self, "calibrating", 0, total);
    for (int64_t b = 0; b < batch_count && !failed(); b++) {
        wk_scope *outer = wk_scope_open();
        wk_tensors batch = b == 0 ? self->first_batch : fetch_batch(self);
        int64_t calls = b == 0 || check_batch(batch, b) ? call_count(self, batch) : 0;
        has_varied = has_varied || varies(self, batch);
        for (int64_t call = 0; call < calls && !failed(); call++) {
            wk_scope *scope = wk_scope_open();
            run_reference(self, call_inputs(self, batch, call), watcher);
            wk_scope_close(scope);
            if (!has_callback || call == calls - 1)
                tell_progress(self, "calibrating", ++done, total);
        }
        wk_scope_close(outer);
    }
    return !failed() &&
           (has_varied || fail(WK_ERROR_ARGUMENT,
                               "the calibration data is one constant in each input, "
                               "which shows no ranges; give typical samples, or use dynamic int8"));
}
