/* Weights of a few bits, with a scale and a zero point for each block of them. */
#include <math.h>

#include "libtensor/ops/blocks.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/size_check.h"
#include "onnx_format/reader.h"
#include "onnx_import/operators/quantize.h"
#include "onnx_import/operators/tensors.h"

static int bits_attribute(const import_call *call)
{
    int64_t bits = int_attribute(call, "bits", 4);
    if (bits == 2 || bits == 4 || bits == 8)
        return (int)bits;
    refuse_node(call, "weights of %" PRId64 " bits", bits);
    return 8;
}

/* Another value than a positive int32 is an error, and gives 1. */
static int64_t size_attribute(const import_call *call, const char *name, int64_t fallback)
{
    int64_t size = int_attribute(call, name, fallback);
    if (size >= 1 && size <= INT32_MAX)
        return size;
    record_error(WK_ERROR_ARGUMENT, "%s is %" PRId64 ", and must be from 1 to %d", name, size,
                 INT32_MAX);
    return 1;
}

/* MatMulNBits --------------------------------------------------------------------------------- */

enum {
    ACTIVATIONS,
    PACKED,
    SCALES,
    ZERO_POINTS,
    GROUPS,
    BIAS
};

static bool check_depth(const wk_tensor *x, int64_t depth)
{
    return (x->rank > 0 && x->sizes[x->rank - 1] == depth) ||
           fail(WK_ERROR_SHAPE, "the input %s does not suit K = %" PRId64, SHAPE_TEXT(x), depth);
}

/* Older files have the scales and zero points as vectors. */
static void import_matmul_nbits(import_call *call)
{
    enum {
        INT8_ACCURACY = 4
    };
    wk_tensor *const *in = call->inputs;
    refuse_input(call, GROUPS, "g_idx");
    int bits = bits_attribute(call);
    int64_t rows = size_attribute(call, "N", 0), depth = size_attribute(call, "K", 0);
    int64_t block = size_attribute(call, "block_size", 0), blocks = ceil_div(depth, block);
    if (failed() || !check_depth(in[ACTIVATIONS], depth))
        return;
    if (block * bits % 8 != 0)
        refuse_node(call, "blocks that are no whole number of bytes");
    wk_tensor *zeros = in[ZERO_POINTS] ? wk_reshape(in[ZERO_POINTS], WK_DIMS(rows, -1)) : NULL;
    wk_tensor *y = wk_block_linear(
        in[ACTIVATIONS], wk_reshape(in[PACKED], WK_DIMS(rows, blocks, block * bits / 8)),
        wk_reshape(in[SCALES], WK_DIMS(rows, blocks)),
        WK_OPTS(wk_block_linear_opts, .bits = bits, .zero_points = zeros,
                .rounds_input = int_attribute(call, "accuracy_level", 0) == INT8_ACCURACY));
    call->outputs[0] = in[BIAS] && check_extents(in[BIAS], EXTENTS(fixed_extent(rows)), "the bias")
                           ? wk_add(y, in[BIAS])
                           : y;
}

/* GatherBlockQuantized ------------------------------------------------------------------------ */

typedef struct block_gather {
    wk_tensor *indices; /* a vector, with none negative */
    int axis, block_axis;
    wk_tensor *block;
    extent width; /* the gathered levels' along `block_axis`, unless that is `axis` */
} block_gather;

/* The scale or the zero point of each gathered element. Packed ones may have spare at the end. */
static wk_tensor *gathered_factors(const block_gather *self, wk_tensor *factors, int packed_bits)
{
    if (self->axis == self->block_axis)
        return wk_index_select(factors, self->axis, wk_floor_divide(self->indices, self->block));
    factors = wk_index_select(factors, self->axis, self->indices);
    wk_tensor *blocks = wk_floor_divide(positions_below(self->width), self->block);
    return wk_index_select(packed_bits ? unpacked_levels(factors, packed_bits) : factors,
                           self->block_axis, blocks);
}

/* `x` with the shape of `indices` in the place of dimension `axis`. */
static wk_tensor *shaped_as_indices(wk_tensor *x, int axis, wk_tensor *indices)
{
    if (!READY(x) || !check_rank_limit(x->rank - 1 + indices->rank))
        return NULL;
    return reshape_to(x, selected_extents(extents_of(x), axis, extents_of(indices)));
}

/* The table has 4-bit elements, or else bytes in which they are packed along the last axis. */
static void import_gather_block_quantized(import_call *call)
{
    wk_tensor *table = call->inputs[0], *scales = call->inputs[2], *zero_points = call->inputs[3];
    int rank = wk_dim(table), bits = bits_attribute(call);
    int packed_bits = is_nibble_type(stored_input_type(call, 0)) ? 0 : bits;
    block_gather self = {.axis = axis_attribute(call, "gather_axis", 0, rank),
                         .block_axis = axis_attribute(call, "quantize_axis", 1, rank),
                         .block = wk_scalar_int(size_attribute(call, "block_size", 128))};
    if (packed_bits ? self.axis != 0 || self.block_axis != rank - 1 || rank < 2 : bits != 4)
        refuse_node(call, "these axes and bits for a table of this element type");
    wk_tensor *indices = elements_in_a_row(widened_integers(call->inputs[1], "the indices"));
    self.indices = wk_where(wk_lt(indices, wk_scalar_int(0)),
                            wk_add(indices, wk_size_of(table, self.axis)), indices);
    wk_tensor *levels = wk_index_select(table, self.axis, self.indices);
    levels = packed_bits ? unpacked_levels(levels, bits) : levels;
    self.width = extent_along(levels, self.block_axis);
    if (zero_points)
        zero_points = gathered_factors(&self, zero_points, packed_bits);
    else if (packed_bits)
        zero_points = typed_scalar(ldexp(1, bits - 1), WK_UINT8);
    wk_tensor *y =
        wk_mul(centred(levels, zero_points, scales->dtype), gathered_factors(&self, scales, 0));
    call->outputs[0] = shaped_as_indices(y, self.axis, call->inputs[1]);
}

const onnx_operator microsoft_block_operators[] = {
    {"MatMulNBits", 1, import_matmul_nbits, 3, .optional_inputs = 3, .weights = INPUT(BIAS),
     .attributes = "K N accuracy_level bits block_size",
     .quantized = INPUT(1) | INPUT(2) | INPUT(3)},
    {"GatherBlockQuantized", 1, import_gather_block_quantized, 3, .optional_inputs = 1,
     .nibbles = INPUT(0) | INPUT(3), .attributes = "bits block_size gather_axis quantize_axis",
     .quantized = ~INPUT(1)},
    {0},
};
