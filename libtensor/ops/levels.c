#include "libtensor/ops/levels.h"

#include <math.h>
#include <wick/view.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

static bool check_factor(const op_call *call, int index, const char *role)
{
    const wk_tensor *x = call->inputs[LEVELS_INPUT], *factor = call->inputs[index];
    int dim = ((const levels_attrs *)call->attrs)->dim;
    if (factor->rank != 1)
        return factor->rank == 0 || check_same_shape(factor, x, role);
    return check_rank(x, 1, WK_MAX_DIMS, "the input") &&
           (factor->numel == 1 || check_shape(factor, WK_DIMS(x->sizes[dim]), role));
}

static bool infer_levels(op_call *call)
{
    const levels_attrs *attrs = call->attrs;
    return check_dtype_in(call->inputs[LEVELS_SCALE], DTYPES_FLOATING, "the scale") &&
           check_factor(call, LEVELS_SCALE, "the scale") &&
           check_factor(call, LEVELS_ZERO, "the zero point") &&
           describe_output_like(call, 0, attrs->dtype, call->inputs[LEVELS_INPUT]);
}

#define LEVELS_OP                                                               \
    ATTRS(levels_attrs, ATTR(levels_attrs, dim), ATTR(levels_attrs, dtype),     \
          ATTR(levels_attrs, range.lowest), ATTR(levels_attrs, range.highest)), \
        .infer = infer_levels, .size_rule = sizes_like_input

const op_def quantize_op = {"quantize", .dtypes = DTYPES_FLOATING, LEVELS_OP};
const op_def dequantize_op = {"dequantize", .dtypes = DTYPES_NUMERIC, LEVELS_OP};

level_range range_of_bits(wk_dtype dtype, int bits)
{
    double count = ldexp(1, bits), lowest = dtypes[dtype].is_signed ? -count / 2 : 0;
    return (level_range){lowest, lowest + count - 1};
}

static wk_tensor *zero_point_of(level_grid grid, wk_dtype dtype)
{
    return grid.zero_point ? grid.zero_point
                           : expand_to(typed_scalar(0, dtype), extents_of(grid.scale));
}

wk_tensor *levels_of(wk_tensor *x, level_grid grid, wk_dtype dtype, int bits)
{
    if (!READY(x, grid.scale))
        return NULL;
    if (dtypes[dtype].kind != KIND_INTEGER || dtypes[dtype].size > 4)
        return fail_null(WK_ERROR_UNSUPPORTED, "levels cannot be %s", wk_dtype_name(dtype));
    wk_dtype floating = dtypes[dtype].size == 4 ? WK_FLOAT64 : widened_dtype(x->dtype);
    levels_attrs attrs = {grid.dim, is_recorded(INPUTS(x, grid.scale)) ? floating : dtype,
                          range_of_bits(dtype, bits)};
    return apply(with_integer_kernels(&quantize_op),
                 INPUTS(x, grid.scale, zero_point_of(grid, dtype)), &attrs);
}

wk_tensor *values_of_levels(wk_tensor *levels, level_grid grid, wk_dtype dtype)
{
    if (!READY(levels, grid.scale))
        return NULL;
    return apply(with_integer_kernels(&dequantize_op),
                 INPUTS(levels, grid.scale, zero_point_of(grid, levels->dtype)),
                 &(levels_attrs){grid.dim, .dtype = dtype});
}

enum {
    DTYPES_LEVELS =
        DTYPE_BIT(WK_INT8) | DTYPE_BIT(WK_UINT8) | DTYPE_BIT(WK_INT16) | DTYPE_BIT(WK_UINT16)
};

/* Checks the arguments of a public function. The zero point is then there. */
static bool read_grid(const wk_tensor *x, level_grid *grid, wk_dtype dtype)
{
    if (!READY(x, grid->scale) || !OPTIONAL(grid->zero_point) ||
        !check_rank(grid->scale, 0, 1, "the scale") ||
        !check_same_extents(grid->zero_point, grid->scale, "the zero point") ||
        !check_dtype_in(grid->zero_point, DTYPES_LEVELS, "the zero point"))
        return false;
    grid->dim = grid->scale->rank == 1 ? grid->dim : 0;
    grid->zero_point = zero_point_of(*grid, dtype);
    return !failed() && wrap_dim(&grid->dim, x->rank);
}

static wk_tensor *levels_in_full_range(wk_tensor *x, level_grid grid)
{
    wk_dtype dtype = grid.zero_point->dtype;
    return levels_of(x, grid, dtype, 8 * dtypes[dtype].size);
}

wk_tensor *wk_quantize_linear(wk_tensor *x, wk_tensor *scale, wk_tensor *zero_point, int dim)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    level_grid grid = {scale, zero_point, dim};
    if (!read_grid(x, &grid, WK_INT8))
        return wk_scope_return(scope, NULL);
    grid.scale = wk_detach(scale);
    return wk_scope_return(scope, levels_in_full_range(wk_detach(x), grid));
}

wk_tensor *wk_dequantize_linear(wk_tensor *levels, wk_tensor *scale, wk_tensor *zero_point, int dim)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    level_grid grid = {scale, zero_point, dim};
    bool fits = READY(levels) && OPTIONAL(zero_point) &&
                check_dtype_in(levels, DTYPES_INTEGER, "the levels") &&
                check_same_dtype(zero_point, levels, "the zero point") &&
                read_grid(levels, &grid, levels->dtype);
    return wk_scope_return(scope, fits ? values_of_levels(levels, grid, scale->dtype) : NULL);
}

wk_tensor *wk_fake_quantize(wk_tensor *x, wk_tensor *scale, wk_tensor *zero_point, int dim)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    level_grid grid = {scale, zero_point, dim};
    if (!read_grid(x, &grid, WK_INT8))
        return wk_scope_return(scope, NULL);
    return wk_scope_return(scope, values_of_levels(levels_in_full_range(x, grid), grid, x->dtype));
}
