/* Linear layers and embeddings with 4-bit weights, in ONNX Runtime's form or the standard's. */
#include "onnx_format/opaque.h"
#include "quantize/block_search.h"
#include "quantize/quantizer.h"

/* A weight's rows in blocks, as the file stores them. */
typedef struct packed_rows {
    onnx_value *levels, *scales, *zero_points;
    double error;
    const onnx_graph *graph; /* that holds them, in the standard's form */
} packed_rows;

/* The same with a byte for each level, and with zeros that fill each row's last block. */
typedef struct rounded_rows {
    wk_tensor *levels, *scales, *zero_points;
    double error;
} rounded_rows;

static wk_tensor *padded_to(wk_tensor *rows, int64_t multiple)
{
    int64_t missing = rows ? -rows->sizes[1] & (multiple - 1) : 0;
    return wk_contiguous(missing ? wk_pad(rows, WK_DIMS(0, missing), NULL) : rows);
}

static rounded_rows round_rows(const quantizer *self, const weighted_layer *layer,
                               bool is_symmetric)
{
    int block_size = self->options.block_size;
    wk_dtype dtype = layer->weight->constant->dtype;
    wk_tensor *weights = padded_to(wk_to(channels_first(layer), WK_FLOAT32), block_size);
    if (!weights)
        return (rounded_rows){0};
    wk_dims blocks = WK_DIMS(weights->sizes[0], weights->sizes[1] / block_size);
    rounded_rows rows = {tensor_new(WK_UINT8, shape_of(weights)), tensor_new(WK_FLOAT32, blocks),
                         .zero_points = tensor_new(WK_UINT8, blocks)};
    wk_tensor *errors = tensor_new(WK_FLOAT32, blocks);
    if (failed())
        return (rounded_rows){0};
    block_job job = {.weights = weights->data,
                     .block_size = block_size,
                     .has_half_scales = dtype == WK_FLOAT16,
                     .is_symmetric = is_symmetric,
                     .levels = rows.levels->data,
                     .zero_points = rows.zero_points->data,
                     .scales = rows.scales->data,
                     .errors = errors->data};
    search_blocks(&job, errors->numel);
    rows.scales = wk_to(rows.scales, dtype);
    rows.error = relative_norm(errors, weights);
    return rows;
}

/* ONNX Runtime's form ------------------------------------------------------------------------- */

/* Each row starts a byte, which has its first level in its low half. */
static wk_tensor *in_pairs(wk_tensor *levels)
{
    levels = padded_to(levels, 2);
    wk_tensor *pairs =
        levels ? tensor_new(WK_UINT8, WK_DIMS(levels->sizes[0], levels->sizes[1] / 2)) : NULL;
    const uint8_t *single = pairs ? levels->data : NULL;
    for (int64_t i = 0; pairs && i < pairs->numel; i++)
        ((uint8_t *)pairs->data)[i] = (uint8_t)(single[2 * i] | single[2 * i + 1] << 4);
    return pairs;
}

/* If a table's rows have an odd number of blocks, ONNX Runtime's GatherBlockQuantized reads its
 * zero points otherwise than MatMulNBits does. So such a table gets none. */
static bool must_be_symmetric(const quantizer *self, const weighted_layer *layer)
{
    bool is_table = false;
    for (size_t i = 0; i < self->layers.count; i++) {
        const weighted_layer *other = self->layers.items[i];
        is_table |= other->weight == layer->weight && other->kind == LAYER_EMBEDDING;
    }
    int64_t width = layer->weight->constant->sizes[!layer->channel_axis];
    return is_table && ceil_div(width, self->options.block_size) % 2 == 1;
}

/* A table and the head that is tied to it have the same rows, and so share these. */
static const packed_rows *packed_rows_of(quantizer *self, const weighted_layer *layer)
{
    packed_rows **kept = &notes_of(layer->weight)->blocks[true][layer->channel_axis];
    if (*kept)
        return *kept;
    bool is_symmetric = must_be_symmetric(self, layer);
    rounded_rows rows = round_rows(self, layer, is_symmetric);
    if (failed())
        return NULL;
    wk_dims shape = dims_with(shape_of(rows.scales), 2, self->options.block_size / 2);
    packed_rows packed = {.error = rows.error};
    packed.levels =
        derived_value(self, layer->weight, "_quantized", wk_reshape(in_pairs(rows.levels), shape));
    packed.scales = derived_value(self, layer->weight, "_scale", rows.scales);
    if (!is_symmetric)
        packed.zero_points =
            derived_value(self, layer->weight, "_zero_point", in_pairs(rows.zero_points));
    return *kept = failed() ? NULL : arena_copy(self->memory, &packed, 1, sizeof packed);
}

static onnx_value *integers(quantizer *self, const weighted_layer *layer, const char *suffix,
                            wk_dims items)
{
    return derived_value(self, layer->weight, suffix,
                         wk_from_array(items.items, WK_INT64, WK_DIMS(items.count), NULL));
}

static void gather_packed(quantizer *self, const weighted_layer *layer, const packed_rows *rows)
{
    int64_t block_size = self->options.block_size;
    int64_t width = layer->weight->constant->sizes[!layer->channel_axis];
    onnx_value *shape =
        integers(self, layer, "_shape", WK_DIMS(-1, ceil_div(width, block_size) * block_size / 2));
    onnx_value *table = add_node(self, "Reshape", VALUES(rows->levels, shape), NULL, NULL);
    bool is_padded = width % block_size != 0;
    onnx_value *y = add_node(self, "com.microsoft.GatherBlockQuantized",
                             VALUES(table, layer->input, rows->scales, rows->zero_points),
                             WITH(INT_ATTR("bits", 4), INT_ATTR("block_size", block_size),
                                  INT_ATTR("gather_axis", 0), INT_ATTR("quantize_axis", 1)),
                             is_padded ? NULL : layer->output);
    inherit_name(y, layer->node);
    if (!is_padded)
        return;
    onnx_value *start = integers(self, layer, "_start", WK_DIMS(0));
    onnx_value *end = integers(self, layer, "_end", WK_DIMS(width));
    onnx_value *axis = integers(self, layer, "_axis", WK_DIMS(-1));
    add_node(self, "Slice", VALUES(y, start, end, axis), NULL, layer->output);
}

static void multiply_packed(quantizer *self, const weighted_layer *layer, const packed_rows *rows)
{
    const int64_t *sizes = layer->weight->constant->sizes;
    onnx_value *bias = layer->bias;
    if (bias && !dims_equal(shape_of(bias->constant), WK_DIMS(sizes[layer->channel_axis])))
        bias = derived_value(self, bias, "_expanded", bias_vector(layer));
    add_node(self, "com.microsoft.MatMulNBits",
             VALUES(layer->input, rows->levels, rows->scales, rows->zero_points, NULL, bias),
             WITH(INT_ATTR("K", sizes[!layer->channel_axis]),
                  INT_ATTR("N", sizes[layer->channel_axis]), INT_ATTR("bits", 4),
                  INT_ATTR("block_size", self->options.block_size),
                  INT_ATTR("accuracy_level", self->options.accuracy_level)),
             layer->output);
    inherit_name(layer->output, layer->node);
}

/* The standard's form ------------------------------------------------------------------------- */

static onnx_value *nibbles(quantizer *self, const weighted_layer *layer, const char *suffix,
                           wk_tensor *levels)
{
    onnx_value *value = derived_value(self, layer->weight, suffix, NULL);
    onnx_attribute stored = {"value", ONNX_ATTR_TENSOR,
                             .message =
                                 value ? pack_nibbles(self->memory, levels, ONNX_UINT4) : NULL};
    if (!stored.message || !LIST_PUSH(&self->new_constants, value))
        return NULL;
    value->stored = arena_copy(self->memory, &stored, 1, sizeof stored);
    return value;
}

/* A product's weight has its rows as columns, the one form that ONNX Runtime keeps packed. */
static const packed_rows *standard_rows_of(quantizer *self, const weighted_layer *layer, int axis)
{
    packed_rows **kept = &notes_of(layer->weight)->blocks[axis][layer->channel_axis];
    if (*kept && (*kept)->graph == self->open_graph)
        return *kept;
    rounded_rows rows = round_rows(self, layer, false);
    int64_t width = layer->weight->constant->sizes[!layer->channel_axis];
    packed_rows packed = {.error = rows.error, .graph = self->open_graph};
    packed.levels = nibbles(self, layer, "_quantized",
                            wk_transpose(wk_narrow(rows.levels, 1, 0, width), 1, axis));
    packed.scales =
        derived_value(self, layer->weight, "_scale", wk_transpose(rows.scales, 1, axis));
    packed.zero_points =
        nibbles(self, layer, "_zero_point", wk_transpose(rows.zero_points, 1, axis));
    return *kept = failed() ? NULL : arena_copy(self->memory, &packed, 1, sizeof packed);
}

static void apply_standard(quantizer *self, const weighted_layer *layer, const packed_rows *rows,
                           int axis)
{
    onnx_value *weight = add_node(
        self, "DequantizeLinear", VALUES(rows->levels, rows->scales, rows->zero_points),
        WITH(INT_ATTR("axis", axis), INT_ATTR("block_size", self->options.block_size)), NULL);
    onnx_value *output = layer->bias ? NULL : layer->output;
    onnx_value *y = layer->kind == LAYER_EMBEDDING
                        ? add_node(self, "Gather", VALUES(weight, layer->input), NULL, output)
                        : add_node(self, "MatMul", VALUES(layer->input, weight), NULL, output);
    inherit_name(y, layer->node);
    add_bias(self, layer, y, layer->bias);
}

void write_int4_layer(quantizer *self, weighted_layer *layer)
{
    bool is_standard = self->options.format == WK_QUANTIZE_INT4_STANDARD;
    int block_axis = layer->kind == LAYER_EMBEDDING;
    const packed_rows *rows =
        is_standard ? standard_rows_of(self, layer, block_axis) : packed_rows_of(self, layer);
    if (!rows)
        return;
    layer->report->weight_error = rows->error;
    if (is_standard)
        apply_standard(self, layer, rows, block_axis);
    else if (layer->kind == LAYER_EMBEDDING)
        gather_packed(self, layer, rows);
    else
        multiply_packed(self, layer, rows);
}
