#include "onnx_export/positions.h"

#include <wick/copy.h>

#include "libtensor/ops/creation.h"

term term_integer(export_call *call, int64_t value)
{
    return (term){call, onnx_int_scalar(call, value), WK_INT64};
}

term term_table(export_call *call, wk_tensor *positions)
{
    return (term){call, onnx_constant(call, wk_contiguous(positions)), WK_INT64};
}

term term_extent(export_call *call, extent size)
{
    return (term){call, onnx_extent(call, size), WK_INT64};
}

term term_size(export_call *call, onnx_value *x, int dim)
{
    return term_extent(call, x->shape.items[dim]);
}

term term_range(term count)
{
    export_call *call = count.call;
    if (call->opset >= 11) {
        count.value =
            emit(call, "Range",
                 VALUES(onnx_int_scalar(call, 0), count.value, onnx_int_scalar(call, 1)), NULL);
        return count;
    }
    if (call->opset < 9)
        refuse(call, "it needs Range or NonZero for a size that is not fixed");
    onnx_value *ones = emit(
        call, "Expand",
        VALUES(onnx_scalar(call, 1, WK_BOOL), onnx_unsqueeze(call, count.value, WK_DIMS(0))), NULL);
    count.value = onnx_squeeze(call, emit(call, "NonZero", VALUES(ones), NULL), WK_DIMS(0));
    return count;
}

term term_counting(export_call *call, extent count)
{
    return (term){call, onnx_range(call, count), WK_INT64};
}

term term_positions(export_call *call, onnx_value *x, int dim)
{
    return onnx_is_dynamic(x, dim) ? term_range(term_size(call, x, dim))
                                   : term_table(call, positions_below(x->shape.items[dim]));
}

term term_followed_by_ones(term vector, int count)
{
    return term_unsqueeze(vector, (wk_dims){{1, 2, 3, 4, 5, 6, 7, 8}, count});
}

term term_modulo(term x, term divisor)
{
    if (x.call->opset >= 10)
        return term_binary("Mod", x, divisor);
    term rest = term_sub(x, term_mul(term_div(x, divisor), divisor));
    return term_where(term_below(rest, 0), term_add(rest, divisor), rest);
}

term term_gather(term x, int dim, term positions)
{
    x.value = emit(x.call, "Gather", VALUES(x.value, positions.value), WITH(INT_ATTR("axis", dim)));
    return x;
}
