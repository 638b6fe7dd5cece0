#include "libtensor/ops/blocks.h"

#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/matmul.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

static bool infer_block_linear(op_call *call)
{
    const blocks_attrs *attrs = call->attrs;
    int64_t rows = call->inputs[BLOCKS_LEVELS]->sizes[0];
    wk_dims shape = shape_of(call->inputs[BLOCKS_INPUT]);
    shape.items[shape.count - 1] = attrs->transposed ? rows : attrs->depth;
    if (!check_shape(call->inputs[BLOCKS_INPUT], shape, "the input"))
        return false;
    shape.items[shape.count - 1] = attrs->transposed ? attrs->depth : rows;
    return describe_output(call, 0, WK_FLOAT32, shape);
}

static void block_linear_sizes(const op_call *call, extents *outputs)
{
    const blocks_attrs *attrs = call->attrs;
    outputs[0] = extents_of(call->inputs[BLOCKS_INPUT]);
    outputs[0].items[outputs[0].count - 1] =
        attrs->transposed ? fixed_extent(attrs->depth) : extent_of(call->inputs[BLOCKS_LEVELS], 0);
}

const op_def block_linear_op = {"block_linear", .dtypes = DTYPE_BIT(WK_FLOAT32),
                                ATTRS(blocks_attrs, ATTR(blocks_attrs, bits),
                                      ATTR(blocks_attrs, depth), ATTR(blocks_attrs, transposed),
                                      ATTR(blocks_attrs, rounds_input)),
                                .infer = infer_block_linear, .size_rule = block_linear_sizes};

void wk_block_linear_opts_init(wk_block_linear_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_block_linear_opts, opts, size, .bits = 4);
}

wk_tensor *unpacked_levels(wk_tensor *bytes, int bits)
{
    if (!READY(bytes) || !check_dtype_in(bytes, DTYPE_BIT(WK_UINT8), "packed weights") || bits == 8)
        return bytes;
    wk_tensor *fields[4], *mask = wk_scalar_int((1 << bits) - 1);
    for (int64_t i = 0; i < 8 / bits; i++)
        fields[i] = wk_bitwise_and(wk_bitwise_right_shift(bytes, wk_scalar_int(i * bits)), mask);
    return wk_flatten(wk_stack((wk_tensors){fields, 8 / bits}, -1), -2, -1);
}

/* `input` has the input's last size and the bits. */
static bool check_depth(wk_dims levels, wk_dims input, const char *role)
{
    int64_t bytes = ceil_div(input.items[0], 8 / input.items[1]);
    return (dims_product(levels, 0, 3) > 0 &&
            ceil_div(bytes, levels.items[2]) == levels.items[1]) ||
           fail(WK_ERROR_SHAPE,
                "%s %s, of %" PRId64 " bits, do not suit the input, of %" PRId64 " features", role,
                DIMS_TEXT(levels), input.items[1], input.items[0]);
}

static bool check_blocks(const wk_tensor *x, const wk_tensor *levels, const wk_tensor *scales,
                         const wk_block_linear_opts *opts)
{
    if (opts->bits != 2 && opts->bits != 4 && opts->bits != 8)
        return fail(WK_ERROR_ARGUMENT, "bits is %d, and must be 2, 4 or 8", opts->bits);
    if (!check_dtype_in(x, DTYPES_FLOATING, "the input") ||
        !check_rank(x, 1, WK_MAX_DIMS, "the input") ||
        !check_dtype_in(levels, DTYPE_BIT(WK_UINT8), "the levels") ||
        !check_rank(levels, 3, 3, "the levels") ||
        !check_dtype_in(scales, DTYPES_FLOATING, "the scales"))
        return false;
    extent rows = extent_of(levels, 0), blocks = extent_of(levels, 1);
    const wk_tensor *zeros = opts->zero_points;
    extent per_item = fixed_extent(zeros && zeros->dtype == WK_UINT8 ? 8 / opts->bits : 1);
    return check_sizes_with(check_depth, extents_of(levels),
                            EXTENTS(extent_of(x, x->rank - 1), fixed_extent(opts->bits)),
                            "the levels") &&
           check_extents(scales, EXTENTS(rows, blocks), "the scales") &&
           check_dtype_in(zeros, DTYPE_BIT(WK_UINT8) | DTYPES_FLOATING, "the zero points") &&
           check_extents(zeros, EXTENTS(rows, extent_ceil_div(blocks, per_item)),
                         "the zero points");
}

/* As [out, in]. */
static wk_tensor *unpacked_weight(wk_tensor *x, wk_tensor *levels, wk_tensor *scales,
                                  const wk_block_linear_opts *opts)
{
    wk_tensor *zeros = opts->zero_points;
    if (zeros && !is_floating(zeros->dtype))
        zeros =
            narrow_to(unpacked_levels(zeros, opts->bits), 1, fixed_extent(0), extent_of(scales, 1));
    wk_tensor *steps =
        wk_sub(wk_type_as(unpacked_levels(levels, opts->bits), x),
               zeros ? wk_unsqueeze(wk_type_as(zeros, x), 2) : wk_scalar(1 << (opts->bits - 1)));
    wk_tensor *weight = wk_flatten(wk_mul(steps, wk_unsqueeze(wk_type_as(scales, x), 2)), 1, 2);
    return narrow_to(weight, 1, fixed_extent(0), extent_of(x, x->rank - 1));
}

static bool stays_packed(wk_tensor *x, wk_tensor *levels, wk_tensor *scales,
                         const wk_block_linear_opts *opts)
{
    if (opts->bits == 2 || x->dtype == WK_FLOAT64 || !are_fixed(extents_of(levels)) ||
        !is_fixed(extent_of(x, x->rank - 1)) || is_recorded(INPUTS(scales, opts->zero_points)))
        return false;
    int64_t block = read_extent(extent_of(levels, 2), NULL) * (8 / opts->bits);
    return block >= SMALLEST_BLOCK && block <= LARGEST_BLOCK && (block & (block - 1)) == 0;
}

wk_tensor *wk_block_linear(wk_tensor *x, wk_tensor *levels, wk_tensor *scales,
                           const wk_block_linear_opts *opts)
{
    API_CALL;
    wk_block_linear_opts options = READ_OPTS(wk_block_linear_opts, opts);
    wk_tensor *zeros = options.zero_points;
    if (!READY(x, levels, scales) || !OPTIONAL(zeros) || !check_blocks(x, levels, scales, &options))
        return NULL;
    wk_scope *scope = wk_scope_open();
    if (!stays_packed(x, levels, scales, &options))
        return wk_scope_return(scope,
                               wk_linear(x, unpacked_weight(x, levels, scales, &options), NULL));
    blocks_attrs attrs = {options.bits, read_extent(extent_of(x, x->rank - 1), NULL),
                          .rounds_input = options.rounds_input && !is_recorded(INPUTS(x))};
    zeros = zeros && is_floating(zeros->dtype) ? wk_to(zeros, WK_FLOAT32) : zeros;
    wk_tensor *y =
        apply(with_integer_kernels(&block_linear_op),
              INPUTS(wk_to(x, WK_FLOAT32), levels, wk_to(scales, WK_FLOAT32), zeros), &attrs);
    return wk_scope_return(scope, wk_type_as(y, x));
}
