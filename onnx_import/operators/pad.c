#include <math.h>

#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/pad.h"
#include "onnx_import/import_graph.h"
#include "onnx_import/operators/tensors.h"

static wk_pad_mode mode_attribute(const import_call *call)
{
    static const wk_pad_mode modes[] = {WK_PAD_CONSTANT, WK_PAD_REFLECT, WK_PAD_REPLICATE,
                                        WK_PAD_CIRCULAR};
    return modes[choice_attribute(call, "mode", CHOICES("constant", "reflect", "edge", "wrap"))];
}

/* ONNX lists the amounts before each of the axes, then those after. */
static bool read_padding(const import_call *call, pad_attrs *attrs)
{
    int rank = call->inputs[0]->rank;
    const char *name = call->opset < 2 ? "paddings" : "pads";
    if (call->opset < 11 && !require_attribute(call, name))
        return false;
    wk_dims axes = axes_or_all(ints_input(call, 3), rank);
    extent_list pads = extents_attribute_or_input(call, name, 1, 11);
    if (pads.count != 2 * (int64_t)axes.count)
        return fail(WK_ERROR_SHAPE, "the list of pads has %" PRId64 " items for %d axes",
                    pads.count, axes.count);
    *attrs = no_padding(rank, mode_attribute(call), 0);
    for (int i = 0; i < axes.count; i++) {
        attrs->before.items[axes.items[i]] = pads.items[i];
        attrs->after.items[axes.items[i]] = pads.items[axes.count + i];
    }
    return !failed();
}

static wk_tensor *padded(wk_tensor *x, pad_attrs attrs, double value)
{
    attrs.value = attrs.mode == WK_PAD_CONSTANT ? value : 0;
    return READY(x) && check_value_fits(attrs.value, x->dtype) ? apply(&pad_op, INPUTS(x), &attrs)
                                                               : NULL;
}

static void import_pad_by_attributes(import_call *call)
{
    pad_attrs attrs;
    if (read_padding(call, &attrs))
        call->outputs[0] = padded(call->inputs[0], attrs, real_attribute(call, "value", 0));
}

/* Whether a double can stand for the one element of the value, with nothing lost. */
static bool is_value_plain(const import_call *call)
{
    const wk_tensor *value = call->inputs[2];
    bool is_constant = !call->node->inputs.items[2]->varies && !is_hollow(value);
    return !wk_requires_grad(value) && (is_constant || has_untraced_values(value)) &&
           (is_floating(value->dtype) || fabs(wk_item(value)) < 0x1p53);
}

static wk_tensor *padded_with_tensor(wk_tensor *x, pad_attrs attrs, wk_tensor *value)
{
    wk_tensor *inside = padded(full_of(extents_of(x), WK_BOOL, 1), attrs, 0);
    return wk_where(inside, padded(x, attrs, 0), wk_reshape(value, WK_NO_DIMS));
}

static void import_pad(import_call *call)
{
    wk_tensor *x = call->inputs[0], *value = call->inputs[2];
    pad_attrs attrs;
    if (!read_padding(call, &attrs))
        return;
    if (attrs.mode != WK_PAD_CONSTANT || !value || is_fixed_at(element_count_of(value), 0))
        call->outputs[0] = padded(x, attrs, 0);
    else if (check_same_dtype(value, x, "the value"))
        call->outputs[0] = is_value_plain(call) ? padded(x, attrs, wk_item(value))
                                                : padded_with_tensor(x, attrs, value);
}

/* An odd item is added or removed at the end. */
static void import_center_crop_pad(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    wk_dims axes = axes_or_all(ints_attribute(call, "axes"), x->rank);
    extents wanted = extents_input(call, 1, NO_EXTENTS);
    if (failed() || !check_shape(call->inputs[1], WK_DIMS(axes.count), "the shape"))
        return;
    pad_attrs attrs = no_padding(x->rank, WK_PAD_CONSTANT, 0);
    for (int i = 0; i < axes.count; i++) {
        int dim = (int)axes.items[i];
        extent added = extent_sub(wanted.items[i], extent_of(x, dim));
        extent crops = extent_is_below(added, fixed_extent(0));
        attrs.before.items[dim] = extent_div(extent_add(added, crops), fixed_extent(2));
        attrs.after.items[dim] = extent_sub(added, attrs.before.items[dim]);
    }
    call->outputs[0] = padded(x, attrs, 0);
}

const onnx_operator pad_operators[] = {
    {"Pad", 1, import_pad_by_attributes, 1, .passes_on = INPUT(0)},
    {"Pad", 11, import_pad, 2, .passes_on = INPUT(0)},
    {"CenterCropPad", 18, import_center_crop_pad, .required_inputs = 2},
    {0},
};
