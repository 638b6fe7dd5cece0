/* Made-up inputs for an imported model. */
#include <math.h>
#include <string.h>

#include "libtensor/base/list.h"
#include "nn/module_device.h"
#include "onnx_import/load/loader.h"
#include "onnx_import/run/conversion.h"
#include "onnx_import/run/run.h"
#include "trace/session.h"

enum {
    HOLLOW_FROM = 1024, /* elements: smaller values may hold sizes, and are computed */
    MOST_TRIED_ELEMENTS = 1 << 24
};

/* The sizes of the axes that are not fixed. */
typedef struct free_sizes {
    int64_t leading, other, past;
} free_sizes;

wk_tensor *example_input(const wk_onnx_value_info *input, int64_t size)
{
    const double golden_ratio = 0.6180339887498949;
    wk_dims shape = input->shape;
    if (input->dtype == WK_INFER_DTYPE || shape.count < 0)
        return fail_null(WK_ERROR_ARGUMENT,
                         "the file does not state the dtype and rank of the input \"%s\"",
                         input->name);
    for (int d = 0; d < shape.count; d++)
        shape.items[d] = shape.items[d] < 0 ? size : shape.items[d];
    wk_tensor *x = failed() ? NULL : tensor_new(input->dtype, shape);
    bool is_mask = input->dtype == WK_BOOL || strstr(input->name, "mask");
    for (int64_t i = 0; x && i < x->numel; i++) {
        double value = is_floating(x->dtype) ? fmod(golden_ratio * (double)(i + 1), 1) : 0;
        store_real(x->dtype, (char *)x->data + i * element_size(x), is_mask ? 1 : value);
    }
    return x;
}

static bool is_sum_of_lengths(const char *axis)
{
    return strchr(axis, '+') || strstr(axis, "total");
}

static bool is_past_length(const wk_onnx_value_info *input, int dim)
{
    const char *axis = input->axis_names[dim];
    return input->shape.items[dim] < 0 && dim > 0 && !is_sum_of_lengths(axis) &&
           !strstr(axis, "batch") &&
           (strstr(axis, "past") || (input->shape.count > 2 && (strstr(input->name, "past") ||
                                                                strstr(input->name, "cache"))));
}

static bool has_cache(wk_onnx_value_infos inputs)
{
    for (int64_t i = 0; i < inputs.count; i++) {
        for (int d = 0; d < inputs.items[i].shape.count; d++) {
            if (is_past_length(&inputs.items[i], d))
                return true;
        }
    }
    return false;
}

/* The axis that leads the first input may lie further back in a recurrent state. */
static bool is_leading(wk_onnx_value_infos inputs, const wk_onnx_value_info *input, int dim)
{
    const char *axis = input->axis_names[dim];
    return (dim == 0 && input->shape.count > 1) || (*axis && inputs.items->shape.count > 1 &&
                                                    strcmp(inputs.items->axis_names[0], axis) == 0);
}

static wk_onnx_value_info with_sizes(wk_onnx_value_infos inputs, int64_t index, free_sizes sizes)
{
    const wk_onnx_value_info *input = &inputs.items[index];
    wk_onnx_value_info sized = *input;
    for (int d = 0; d < input->shape.count; d++) {
        int64_t *size = &sized.shape.items[d];
        if (*size >= 0)
            continue;
        *size = is_leading(inputs, input, d) ? sizes.leading : sizes.other;
        if (is_past_length(input, d))
            *size = sizes.past;
        else if (is_sum_of_lengths(input->axis_names[d]) && has_cache(inputs) && *size < INT32_MAX)
            *size += sizes.past;
    }
    return sized;
}

static wk_tensors make_inputs(wk_module *module, wk_onnx_value_infos inputs, free_sizes sizes)
{
    wk_tensor **items = scope_allocate((size_t)inputs.count, sizeof(wk_tensor *));
    for (int64_t i = 0; items && i < inputs.count && !failed(); i++) {
        wk_onnx_value_info sized = with_sizes(inputs, i, sizes);
        items[i] = example_input(&sized, sizes.other);
    }
    return failed() ? (wk_tensors){0}
                    : tensors_on(device_of_module(module), (wk_tensors){items, inputs.count});
}

/* With the dtype that wk_module_to gave the model, if it did. The list is empty after an error. */
static wk_onnx_value_infos present_inputs(const import_state *state)
{
    wk_onnx_value_infos inputs = state->program->info.inputs;
    wk_dtype dtype = converted_dtype(state);
    if (dtype == WK_INFER_DTYPE || inputs.count == 0)
        return inputs;
    wk_onnx_value_info *items = copy_list(inputs.items, (size_t)inputs.count, sizeof *items);
    for (int64_t i = 0; items && i < inputs.count; i++) {
        if (items[i].dtype != WK_INFER_DTYPE && is_floating(items[i].dtype))
            items[i].dtype = dtype;
    }
    return (wk_onnx_value_infos){items, items ? inputs.count : 0};
}

wk_tensors wk_onnx_example_inputs(wk_module *module, int64_t size)
{
    API_CALL;
    const import_state *state = READY(module) ? imported_state(module) : NULL;
    return state ? make_inputs(module, present_inputs(state), (free_sizes){size, size, size})
                 : (wk_tensors){0};
}

/* In eval mode, so that no statistic moves. */
wk_tensors try_forward(wk_module *module, wk_tensors inputs, bool shapes_only)
{
    wk_set_grad_enabled(false);
    subject_of_module(module, WK_TRACE_EVAL, false);
    int64_t hollow_from = this_thread.hollow_from;
    this_thread.hollow_from = shapes_only ? HOLLOW_FROM : hollow_from;
    wk_tensors outputs = wk_forward_multi(module, inputs);
    this_thread.hollow_from = hollow_from;
    return outputs;
}

/* A call on shapes alone is quick. Only if it asks for values has it said nothing. */
static bool takes(wk_module *module, wk_onnx_value_infos inputs, free_sizes sizes)
{
    wk_scope *scope = wk_scope_open();
    wk_tensors examples = make_inputs(module, inputs, sizes);
    try_forward(module, examples, true);
    if (wk_error() == WK_ERROR_TRACE)
        wk_clear_error();
    if (!failed())
        try_forward(module, examples, false);
    wk_scope_close(scope);
    return !failed();
}

static double element_count(wk_onnx_value_infos inputs, free_sizes sizes)
{
    double sum = 0;
    for (int64_t i = 0; i < inputs.count; i++) {
        wk_dims shape = with_sizes(inputs, i, sizes).shape;
        double product = 1;
        for (int d = 0; d < shape.count; d++)
            product *= (double)shape.items[d];
        sum += product;
    }
    return sum;
}

/* Tries the sizes after the first, which `*found` holds, as far as they make a difference. */
static bool find_other_sizes(wk_module *module, wk_onnx_value_infos inputs, free_sizes *found)
{
    const int64_t size = found->leading;
    const free_sizes others[] = {{size, size, 0}, {size, 8, 8}, {size, 32, 32}, {size, 224, 224}};
    double first_count = element_count(inputs, *found);
    for (int i = 0; i < COUNT_OF(others) && wk_error() != WK_ERROR_MEMORY; i++) {
        double count = element_count(inputs, others[i]);
        if (count == first_count || count > MOST_TRIED_ELEMENTS)
            continue;
        wk_clear_error();
        *found = others[i];
        if (takes(module, inputs, *found))
            return true;
    }
    return false;
}

/* Besides a free axis, a few integers or numbers may settle sizes. */
static bool leaves_sizes_open(wk_onnx_value_infos inputs)
{
    for (int64_t i = 0; i < inputs.count; i++) {
        wk_dims shape = inputs.items[i].shape;
        for (int d = 0; d < shape.count; d++) {
            if (shape.items[d] < 0)
                return true;
        }
        if (shape.count <= 0 || (shape.count == 1 && shape.items[0] <= WK_MAX_DIMS) ||
            inputs.items[i].dtype == WK_BOOL)
            return true;
    }
    return false;
}

static bool has_new_layers(wk_module *module)
{
    wk_scope *scope = wk_scope_open();
    wk_modules parts = wk_all_modules(module);
    bool found = false;
    for (int64_t i = 0; i < parts.count; i++)
        found |= !state_if_imported(parts.items[i]);
    wk_scope_close(scope);
    return found;
}

static const char *failure_text(wk_status status, wk_module *module, wk_onnx_value_infos inputs)
{
    if (status == WK_ERROR_DTYPE && has_new_layers(module))
        return "dtypes within the model do not fit, so see that its new layers have its dtype, as "
               "wk_module_to can give them";
    if (status == WK_ERROR_DTYPE)
        return "dtypes within the model do not fit";
    if (status == WK_ERROR_SHAPE && !leaves_sizes_open(inputs))
        return "the model does not run at the sizes at which its inputs are fixed, so choose "
               "others";
    return status == WK_ERROR_FORMAT
               ? "the model does not run"
               : "the model does not run on made-up inputs, so give it real ones";
}

wk_tensors wk_onnx_working_inputs(wk_module *module, int64_t size)
{
    API_CALL;
    const import_state *state = READY(module) ? imported_state(module) : NULL;
    if (!state || !check_runnable(&state->program->info))
        return (wk_tensors){0};
    wk_onnx_value_infos inputs = present_inputs(state);
    if (failed())
        return (wk_tensors){0};
    free_sizes sizes = {size, size, size};
    errors_mute();
    bool works = takes(module, inputs, sizes);
    wk_status status = wk_error();
    char reason[ERROR_MESSAGE_SIZE];
    memcpy(reason, this_thread.error_message, sizeof reason);
    works = works || find_other_sizes(module, inputs, &sizes);
    bool lacks_memory = wk_error() == WK_ERROR_MEMORY;
    errors_unmute(!lacks_memory);
    if (!works)
        record_error(status, "%s: %s", failure_text(status, module, inputs), reason);
    return works ? make_inputs(module, inputs, sizes) : (wk_tensors){0};
}
