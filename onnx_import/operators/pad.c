#include <math.h>

#include "onnx_import/operators/tensors.h"

/* ONNX lists the amounts before each of `axes`, then those after. wk_pad_dynamic takes a pair for
 * each dimension, from the last one on. */
static wk_tensor *paired_amounts(wk_tensor *pads, wk_dims axes, int rank)
{
    int64_t places[2 * WK_MAX_DIMS], count = 2 * (int64_t)axes.count;
    if (!check_shape(pads, WK_DIMS(count), "the list of pads"))
        return NULL;
    for (int i = 0; i < COUNT_OF(places); i++)
        places[i] = count;
    for (int i = 0; i < axes.count; i++) {
        int64_t pair = 2 * (rank - 1 - axes.items[i]);
        places[pair] = i;
        places[pair + 1] = axes.count + i;
    }
    wk_tensor *ending_in_zero = wk_pad(pads, WK_DIMS(0, 1), NULL);
    return wk_index_select(ending_in_zero, 0, int_vector((int_list){places, 2 * (int64_t)rank}));
}

static wk_pad_mode mode_attribute(const import_call *call)
{
    static const wk_pad_mode modes[] = {WK_PAD_CONSTANT, WK_PAD_REFLECT, WK_PAD_REPLICATE,
                                        WK_PAD_CIRCULAR};
    return modes[choice_attribute(call, "mode", CHOICES("constant", "reflect", "edge", "wrap"))];
}

static void import_pad_by_attributes(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    const char *name = call->opset < 2 ? "paddings" : "pads";
    if (!require_attribute(call, name))
        return;
    wk_tensor *amounts = paired_amounts(int_vector(ints_attribute(call, name)),
                                        axes_or_all((int_list){0}, x->rank), x->rank);
    wk_pad_mode mode = mode_attribute(call);
    double value = mode == WK_PAD_CONSTANT ? real_attribute(call, "value", 0) : 0;
    call->outputs[0] =
        wk_pad_dynamic(x, amounts, WK_OPTS(wk_pad_opts, .mode = mode, .value = value));
}

/* Whether a double can stand for the one element of `value`, with nothing lost. */
static bool is_plain_number(const wk_tensor *value)
{
    return !wk_requires_grad(value) && is_host_readable(value) &&
           (is_floating(value->dtype) || fabs(wk_item(value)) < 0x1p53);
}

static wk_tensor *pad_with_value(wk_tensor *x, wk_tensor *amounts, wk_tensor *value)
{
    if (is_plain_number(value))
        return wk_pad_dynamic(x, amounts, WK_OPTS(wk_pad_opts, .value = wk_item(value)));
    wk_tensor *inside =
        wk_pad_dynamic(wk_ones_like(x, WK_OPTS(wk_tensor_opts, .dtype = WK_BOOL)), amounts, NULL);
    return wk_where(inside, wk_pad_dynamic(x, amounts, NULL), wk_reshape(value, WK_NO_DIMS));
}

static void import_pad(import_call *call)
{
    wk_tensor *x = call->inputs[0], *value = call->inputs[2];
    wk_dims axes = axes_or_all(ints_input(call, 3), x->rank);
    wk_tensor *amounts =
        paired_amounts(widened_integers(call->inputs[1], "the list of pads"), axes, x->rank);
    wk_pad_mode mode = mode_attribute(call);
    if (mode != WK_PAD_CONSTANT || !value || value->numel == 0)
        call->outputs[0] = wk_pad_dynamic(x, amounts, WK_OPTS(wk_pad_opts, .mode = mode));
    else if (check_same_dtype(value, x, "the value"))
        call->outputs[0] = pad_with_value(x, amounts, value);
}

static void import_center_crop_pad(import_call *call)
{
    wk_tensor *x = call->inputs[0], *wanted = widened_integers(call->inputs[1], "the shape");
    wk_dims axes = axes_or_all(ints_attribute(call, "axes"), x->rank);
    if (!check_shape(wanted, WK_DIMS(axes.count), "the shape"))
        return;
    wk_tensor *sizes =
        wk_index_select(wk_shape_tensor(x), 0, int_vector((int_list){axes.items, axes.count}));
    wk_tensor *added = wk_sub(wanted, sizes);
    wk_tensor *before = wk_trunc_divide(added, wk_scalar_int(2));
    wk_tensor *pads = wk_cat(WK_TENSORS(before, wk_sub(added, before)), 0);
    call->outputs[0] = wk_pad_dynamic(x, paired_amounts(pads, axes, x->rank), NULL);
}

const onnx_operator pad_operators[] = {
    {"Pad", 1, import_pad_by_attributes, 1, .passes_on = INPUT(0)},
    {"Pad", 11, import_pad, 2, .passes_on = INPUT(0)},
    {"CenterCropPad", 18, import_center_crop_pad, .required_inputs = 2},
    {0},
};
