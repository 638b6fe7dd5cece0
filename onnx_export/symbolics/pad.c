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

/* `pads` is in ONNX's order: all the amounts before, then all those after. */
static term pad_by(term x, onnx_value *pads, pad_attrs attrs)
{
    term value = term_for_node(term_number(x, attrs.value));
    x = term_for_node(x);
    x.value = emit(x.call, "Pad",
                   VALUES(x.value, pads, attrs.mode == WK_PAD_CONSTANT ? value.value : NULL),
                   WITH(STRING_ATTR("mode", mode_names[attrs.mode])));
    return x;
}

term term_pad(term x, pad_amounts amounts, pad_attrs attrs)
{
    export_call *call = x.call;
    int rank = amounts.before.count, length = 2 * rank;
    int64_t pads[2 * WK_MAX_DIMS];
    for (int d = 0; d < rank; d++) {
        pads[d] = amounts.before.items[d];
        pads[rank + d] = amounts.after.items[d];
    }
    if (call->opset >= 11)
        return pad_by(x, onnx_constant(call, wk_from_array(pads, WK_INT64, WK_DIMS(length), NULL)),
                      attrs);

    double value = known_number(term_number(x, attrs.value));
    if (x.dtype == WK_INT64 || x.dtype == WK_UINT64 || ((float)value != value && !isnan(value)))
        refuse(call, "Pad takes only floating tensors, and a value that float32 holds");
    x = is_floating(x.dtype) ? term_for_node(x) : term_cast(x, WK_FLOAT64);
    return term_unary_with("Pad", x,
                           WITH(INT_ARRAY_ATTR("pads", pads, length),
                                STRING_ATTR("mode", mode_names[attrs.mode]),
                                FLOAT_ATTR("value", value)));
}

/* Whether runtimes pad by these amounts as wick does. They cut before they pad, and may not go
 * round a dimension twice. */
static bool suits_pad_node(const export_call *call, pad_amounts amounts, wk_pad_mode mode)
{
    const onnx_value *x = call->inputs[0];
    if (mode == WK_PAD_CONSTANT)
        return true;
    if (mode == WK_PAD_CIRCULAR && call->opset < 19)
        return false;
    for (int d = 0; d < x->rank; d++) {
        int64_t before = amounts.before.items[d], after = amounts.after.items[d];
        bool too_far = max_int64(before, after) > x->sizes[d] - (mode == WK_PAD_REFLECT);
        if (min_int64(before, after) < 0 ||
            (mode != WK_PAD_REPLICATE && too_far && !onnx_is_dynamic(x, d)))
            return false;
    }
    return call->opset >= 11 || is_floating(x->dtype);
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

static term pad_by_gathering(export_call *call, term x, int64_t pair, wk_pad_mode mode)
{
    onnx_value *input = call->inputs[0];
    wk_tensor *known = call->inputs[1]->constant;
    int dim = input->rank - 1 - (int)pair;
    if (known && !onnx_is_dynamic(input, dim)) {
        wk_tensor *ends = wk_slice(known, 0, 2 * pair, 2 * pair + 2, 1);
        wk_tensor *table = wk_pad_dynamic(positions_below(input->sizes[dim]), ends,
                                          WK_OPTS(wk_pad_opts, .mode = mode));
        return term_gather(x, dim, term_table(call, table));
    }
    term amounts = input_term(call, 1);
    term before = term_gather(amounts, 0, term_integer(call, 2 * pair));
    term after = term_gather(amounts, 0, term_integer(call, 2 * pair + 1));
    return term_gather(x, dim, padded_positions(term_size(call, input, dim), before, after, mode));
}

/* Amounts that the file computes, in ONNX's order. */
static onnx_value *reordered_amounts(export_call *call)
{
    int64_t rank = call->inputs[0]->rank, count = call->inputs[1]->sizes[0];
    int64_t places[2 * WK_MAX_DIMS];
    for (int64_t i = 0; i < 2 * rank; i++)
        places[i] = min_int64(2 * (rank - 1 - i % rank) + i / rank, count);
    term with_zero = {
        call, onnx_concat(call, VALUES(call->inputs[1], onnx_ints(call, WK_DIMS(0))), 0), WK_INT64};
    return term_gather(with_zero, 0,
                       term_table(call, wk_from_array(places, WK_INT64, WK_DIMS(2 * rank), NULL)))
        .value;
}

static void write_pad(export_call *call)
{
    const pad_attrs *attrs = call->attrs;
    const wk_tensor *known = call->inputs[1]->constant;
    int64_t pairs = call->inputs[1]->sizes[0] / 2;
    pad_amounts amounts = known ? read_pad_amounts(known, call->inputs[0]->rank) : (pad_amounts){0};
    term x = input_term(call, 0);
    if (onnx_is_dynamic(call->inputs[1], 0)) {
        refuse(call, "the number of amounts must be fixed");
    } else if (pairs > 0 && known && suits_pad_node(call, amounts, attrs->mode)) {
        x = term_pad(x, amounts, *attrs);
    } else if (pairs > 0 && attrs->mode == WK_PAD_CONSTANT) {
        if (call->opset < 11)
            refuse(call, "the amounts of Pad must be constant");
        x = pad_by(x, reordered_amounts(call), *attrs);
    } else {
        for (int64_t pair = 0; pair < pairs; pair++)
            x = pad_by_gathering(call, x, pair, attrs->mode);
    }
    set_output(x);
}

const symbolic pad_symbolics[] = {
    {&pad_op, 7, .write = write_pad},
    {0},
};
