#include "onnx_export/symbolics/pad_nodes.h"

#include <math.h>
#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/ops/creation.h"
#include "onnx_export/positions.h"

static const char *const mode_names[] = {
    [WK_PAD_CONSTANT] = "constant",
    [WK_PAD_REFLECT] = "reflect",
    [WK_PAD_REPLICATE] = "edge",
    [WK_PAD_CIRCULAR] = "wrap",
};

term term_pad(term x, const pad_attrs *attrs)
{
    export_call *call = x.call;
    const char *mode = mode_names[attrs->mode];
    int rank = attrs->before.count;
    extent amounts[2 * WK_MAX_DIMS];
    for (int d = 0; d < rank; d++) {
        amounts[d] = attrs->before.items[d];
        amounts[rank + d] = attrs->after.items[d];
    }
    if (call->opset >= 11) {
        term value = term_for_node(term_attribute(x, &attrs->value));
        x = term_for_node(x);
        x.value = emit(call, "Pad",
                       VALUES(x.value, onnx_extent_array(call, amounts, 2 * rank),
                              attrs->mode == WK_PAD_CONSTANT ? value.value : NULL),
                       WITH(STRING_ATTR("mode", mode)));
        return x;
    }
    int64_t pads[2 * WK_MAX_DIMS];
    for (int i = 0; i < 2 * rank; i++)
        pads[i] = fixed_size(call, amounts[i], "the amounts of Pad");
    double value = known_number(term_number(x, attrs->value));
    if (x.dtype == WK_INT64 || x.dtype == WK_UINT64 || ((float)value != value && !isnan(value)))
        refuse(call, "Pad takes only floating tensors, and a value that float32 holds");
    x = is_floating(x.dtype) ? term_for_node(x) : term_cast(x, WK_FLOAT64);
    return term_unary_with("Pad", x,
                           WITH(INT_ARRAY_ATTR("pads", pads, 2 * rank), STRING_ATTR("mode", mode),
                                FLOAT_ATTR("value", value)));
}

/* Whether runtimes pad by these amounts as wick does. They cut before they pad, and may not go
 * round a dimension twice, nor round an empty tensor. */
static bool suits_pad_node(const export_call *call, const pad_attrs *attrs)
{
    const onnx_value *x = call->inputs[0];
    if (attrs->mode == WK_PAD_CONSTANT)
        return true;
    bool has_elements = surely_at_least(extents_product(x->shape, 0, x->rank), 1);
    if (attrs->mode == WK_PAD_CIRCULAR && (call->opset < 19 || !has_elements))
        return false;
    for (int d = 0; d < x->rank; d++) {
        extent before = attrs->before.items[d], after = attrs->after.items[d],
               most = extent_max(before, after);
        bool turns_once =
            attrs->turns_once || attrs->mode == WK_PAD_REPLICATE || is_fixed_at(most, 0) ||
            surely_at_most(extent_plus(most, attrs->mode == WK_PAD_REFLECT), x->shape.items[d]);
        if (!turns_once || !surely_at_least(extent_min(before, after), 0))
            return false;
    }
    return call->opset >= 11 ||
           (is_floating(x->dtype) && are_fixed(attrs->before) && are_fixed(attrs->after));
}

/* Where each place along a padded dimension of `size` comes from. */
static term padded_positions(term size, term before, term after, wk_pad_mode mode)
{
    term zero = term_number(size, 0), one = term_number(size, 1);
    term places = term_sub(term_range(term_add(size, term_add(before, after))), before);
    if (mode == WK_PAD_REPLICATE)
        return term_minimum(term_maximum(places, zero), term_sub(size, one));
    if (mode == WK_PAD_REFLECT) {
        term period = term_maximum(term_times(term_sub(size, one), 2), one);
        term phase = term_modulo(places, period);
        return term_minimum(phase, term_sub(period, phase));
    }
    term cut = term_maximum(term_neg(before), zero);
    term period = term_add(term_sub(size, cut), term_minimum(after, zero));
    return term_add(term_modulo(term_sub(places, cut), term_maximum(period, one)), cut);
}

static term pad_by_gathering(term x, const pad_attrs *attrs, int dim)
{
    export_call *call = x.call;
    extent size = call->inputs[0]->shape.items[dim], before = attrs->before.items[dim],
           after = attrs->after.items[dim];
    if (are_fixed(EXTENTS(size, before, after)))
        return term_gather(x, dim, term_table(call, padded_positions_in(size, attrs, dim)));
    return term_gather(x, dim,
                       padded_positions(term_extent(call, size), term_extent(call, before),
                                        term_extent(call, after), attrs->mode));
}

static void write_pad(export_call *call)
{
    const pad_attrs *attrs = call->attrs;
    term x = input_term(call, 0);
    bool as_one_node = suits_pad_node(call, attrs), pads = false;
    for (int d = 0; d < attrs->before.count; d++) {
        if (is_fixed_at(attrs->before.items[d], 0) && is_fixed_at(attrs->after.items[d], 0))
            continue;
        pads = true;
        x = as_one_node ? x : pad_by_gathering(x, attrs, d);
    }
    set_output(as_one_node && pads ? term_pad(x, attrs) : x);
}

const symbolic pad_symbolics[] = {
    {&pad_op, 7, .write = write_pad},
    {0},
};
