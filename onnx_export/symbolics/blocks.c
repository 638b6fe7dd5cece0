/* The default domain has no product with packed weights, so the file unpacks them. */
#include "libtensor/ops/blocks.h"

#include "onnx_export/term.h"

/* The levels in the bytes of an input, as float32 [rows, all of a row's]. */
static term unpacked_term(export_call *call, int index, int bits)
{
    extents shape = call->inputs[index]->shape;
    term bytes = term_cast(input_term(call, index), WK_FLOAT32);
    if (bits == 4) {
        bytes = term_unsqueeze(bytes, WK_DIMS(shape.count));
        term high = term_unary("Floor", term_times(bytes, 1.0 / 16));
        term low = term_sub(bytes, term_times(high, 16));
        bytes.value = onnx_concat(call, VALUES(low.value, high.value), shape.count);
    }
    extent length = extent_times(extents_product(shape, 1, shape.count), 8 / bits);
    bytes.value = onnx_reshape(call, bytes.value, EXTENTS(shape.items[0], length));
    return bytes;
}

static term zeros_term(export_call *call, term levels, int bits)
{
    const onnx_value *given = call->inputs[BLOCKS_ZEROS];
    if (!given)
        return term_number(levels, 1 << (bits - 1));
    term zeros = input_term(call, BLOCKS_ZEROS);
    if (given->dtype == WK_UINT8) {
        zeros = unpacked_term(call, BLOCKS_ZEROS, bits);
        zeros.value = onnx_narrow(call, zeros.value, 1, fixed_extent(0),
                                  call->inputs[BLOCKS_LEVELS]->shape.items[1]);
    }
    return term_unsqueeze(zeros, WK_DIMS(2));
}

static void write_block_linear(export_call *call)
{
    const blocks_attrs *attrs = call->attrs;
    extents blocks = call->inputs[BLOCKS_LEVELS]->shape;
    blocks.items[2] = extent_times(blocks.items[2], 8 / attrs->bits);
    term levels = unpacked_term(call, BLOCKS_LEVELS, attrs->bits);
    levels.value = onnx_reshape(call, levels.value, blocks);
    term weight = term_mul(term_sub(levels, zeros_term(call, levels, attrs->bits)),
                           term_unsqueeze(input_term(call, BLOCKS_SCALES), WK_DIMS(2)));
    onnx_value *rows =
        onnx_reshape(call, weight.value, EXTENTS(blocks.items[0], extents_product(blocks, 1, 3)));
    rows = onnx_slice(call, rows, 1, 0, attrs->depth);
    onnx_value *matrix = attrs->transposed ? rows : onnx_transpose(call, rows, WK_DIMS(1, 0));
    call->outputs[0] = emit(call, "MatMul", VALUES(call->inputs[BLOCKS_INPUT], matrix), NULL);
}

const symbolic blocks_symbolics[] = {
    {&block_linear_op, 7, write_block_linear, NULL},
    {0},
};
