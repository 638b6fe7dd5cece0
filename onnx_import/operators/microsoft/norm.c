/* Layer norms with the sums that come before them in a transformer. */
#include "libtensor/ops/reduce.h"
#include "onnx_import/operators/quantize.h"
#include "onnx_import/operators/tensors.h"

static double epsilon_of(const import_call *call)
{
    double epsilon = real_attribute(call, "epsilon", 1e-12F);
    if (epsilon < 0)
        refuse_node(call, "epsilon is %g, which is negative", epsilon);
    return epsilon;
}

static wk_tensor *normalized_features(const import_call *call, wk_tensor *x, wk_tensor *scale,
                                      wk_tensor *shift)
{
    return wk_layer_norm(x, WK_DIMS(wk_size(scale, -1)), scale, shift,
                         WK_OPTS(wk_layer_norm_opts, .eps = epsilon_of(call)));
}

/* One over the root of the mean square of `x` along `dims`, in float32. */
static wk_tensor *inverse_deviation(wk_tensor *x, wk_dims dims, double epsilon)
{
    wk_tensor *squares = wk_square(wk_to(x, WK_FLOAT32));
    return wk_rsqrt(wk_add(wk_mean(squares, dims, true), wk_scalar(epsilon)));
}

enum {
    SKIP_MEAN = 1,
    SKIP_INVERSE_DEVIATION,
    SKIP_SUM
};

/* The simplified form is an RMS norm, and has no shift among its inputs. */
static void import_skip_layer_norm(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    bool is_simplified = call->row->variant;
    wk_tensor *sum = wk_add(in[0], in[1]), *bias = in[is_simplified ? 3 : 4];
    call->outputs[SKIP_SUM] = sum = bias ? wk_add(sum, bias) : sum;
    call->outputs[0] = is_simplified
                           ? wk_rms_norm(sum, WK_DIMS(wk_size(in[2], -1)), in[2],
                                         WK_OPTS(wk_rms_norm_opts, .eps = epsilon_of(call)))
                           : normalized_features(call, sum, in[2], in[3]);
    if (!wants_output(call, SKIP_MEAN) && !wants_output(call, SKIP_INVERSE_DEVIATION))
        return;
    wk_tensor *mean = wk_mean(wk_to(sum, WK_FLOAT32), WK_DIMS(-1), true);
    call->outputs[SKIP_MEAN] = mean;
    call->outputs[SKIP_INVERSE_DEVIATION] =
        inverse_deviation(is_simplified ? sum : wk_sub(sum, mean), WK_DIMS(-1), epsilon_of(call));
}

static void import_simplified_layer_norm(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    call->outputs[0] = standard_result(call, "RMSNormalization", 23, (wk_tensors){call->inputs, 2});
    if (!wants_output(call, 1))
        return;
    wk_dims dims = dims_between(axis_attribute(call, "axis", -1, wk_dim(x)), wk_dim(x));
    call->outputs[1] = wk_to(inverse_deviation(x, dims, real_attribute(call, "epsilon", 1e-5)),
                             dtype_attribute(call, "stash_type", WK_FLOAT32));
}

enum {
    WORDS,
    SEGMENTS,
    WORD_TABLE,
    POSITION_TABLE,
    SEGMENT_TABLE,
    SCALE,
    SHIFT,
    MASK,
    POSITIONS
};

/* The quantized form has no positions. After the mask it has a scale for each of the five inputs
 * from WORD_TABLE to SHIFT, and then their zero points. */
enum {
    FIRST_STEP = MASK + 1,
    QUANTIZED_COUNT = SHIFT - WORD_TABLE + 1
};

static bool check_embedding_inputs(wk_tensor *const *in)
{
    if (!in[WORD_TABLE] || !in[POSITION_TABLE] || !in[SCALE] || !in[SHIFT])
        return fail(WK_ERROR_FORMAT, "a table, gamma or beta is omitted");
    if (!in[SEGMENTS] != !in[SEGMENT_TABLE])
        return fail(WK_ERROR_FORMAT, "segment_ids and segment_embedding must come together");
    return check_rank(in[WORDS], 2, 2, "input_ids");
}

/* The real values of input `index`, or of its `rows` unless that is NULL. */
static wk_tensor *embedding_input(const import_call *call, int index, wk_tensor *rows)
{
    wk_tensor *x = rows ? wk_embedding(rows, call->inputs[index], NULL) : call->inputs[index];
    bool is_quantized = call->row->variant;
    if (!is_quantized)
        return x;
    int step = FIRST_STEP + index - WORD_TABLE, zero_point = step + QUANTIZED_COUNT;
    if (zero_point >= call->input_count || !call->inputs[step] || !call->inputs[zero_point])
        return fail_null(WK_ERROR_FORMAT, "input %d lacks its scale or its zero point", index);
    return wk_mul(centred(x, call->inputs[zero_point], WK_FLOAT32), call->inputs[step]);
}

/* `mask_index_type` only tells shape inference whether the second output is there. */
static void import_embed_layer_norm(import_call *call)
{
    wk_tensor *const *in = call->inputs;
    if (!check_embedding_inputs(in))
        return;
    bool has_positions = !call->row->variant && in[POSITIONS];
    wk_tensor *positions = has_positions ? in[POSITIONS] : positions_along(in[WORDS], 1);
    wk_tensor *sum = embedding_input(call, WORD_TABLE, in[WORDS]);
    sum = wk_add(sum, embedding_input(call, POSITION_TABLE, positions));
    if (in[SEGMENTS])
        sum = wk_add(sum, embedding_input(call, SEGMENT_TABLE, in[SEGMENTS]));
    wk_tensor *scale = embedding_input(call, SCALE, NULL);
    call->outputs[0] = normalized_features(call, sum, scale, embedding_input(call, SHIFT, NULL));
    call->outputs[2] = sum;
    if (!wants_output(call, 1))
        return;
    wk_tensor *counted =
        in[MASK] ? wk_eq(in[MASK], wk_scalar_int(1)) : wk_zeros_like(in[WORDS], NULL);
    call->outputs[1] = wk_to(wk_sum(counted, WK_DIMS(1), false), WK_INT32);
}

const onnx_operator microsoft_norm_operators[] = {
    {"SkipLayerNormalization", 1, import_skip_layer_norm, 3, .optional_inputs = 2,
     .weights = INPUT(2) | INPUT(3) | INPUT(4), .operands = INPUT(0) | INPUT(1),
     .attributes = "epsilon", .variant = false},
    {"SkipSimplifiedLayerNormalization", 1, import_skip_layer_norm, 3, .optional_inputs = 1,
     .weights = INPUT(2) | INPUT(3), .operands = INPUT(0) | INPUT(1), .attributes = "epsilon",
     .variant = true},
    {"EmbedLayerNormalization", 1, import_embed_layer_norm, 1, .optional_inputs = 8,
     .weights = INPUT(WORD_TABLE) | INPUT(POSITION_TABLE) | INPUT(SEGMENT_TABLE) | INPUT(SCALE) |
                INPUT(SHIFT),
     .attributes = "epsilon mask_index_type", .variant = false},
    {"QEmbedLayerNormalization", 1, import_embed_layer_norm, 1,
     .optional_inputs = MASK + 2 * QUANTIZED_COUNT, .attributes = "epsilon", .variant = true,
     .quantized = INPUTS_FROM(WORD_TABLE) & ~INPUT(MASK)},
    {0},
};

/* ONNX Runtime puts this operator of its own into the default domain. */
const onnx_operator microsoft_default_domain_operators[] = {
    {"SimplifiedLayerNormalization", 1, import_simplified_layer_norm, 2, .weights = INPUT(1)},
    {0},
};
