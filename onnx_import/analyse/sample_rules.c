/* Where each operator puts the samples of its inputs. One that has no rule here may mix them. */
#include <string.h>

#include "onnx_import/analyse/sample_axis.h"
#include "onnx_import/operators/tensors.h"

bool reaches_only(const sample_step *step, unsigned inputs)
{
    for (int i = 0; i < step->call.input_count; i++) {
        if (depends_on_axis(step->inputs[i]) && !is_in_set(inputs, i))
            return false;
    }
    return true;
}

bool place_outputs(sample_step *step, int dim, int64_t outer)
{
    for (int i = 0; i < step->call.output_count; i++)
        step->outputs[i] = (axis_place){dim, .outer = outer};
    return true;
}

/* What the rules share. Input 0 holds samples, unless a rule is for several inputs. ---------- */

static int first_dim(const sample_step *step)
{
    return step->inputs[0].dim;
}

static int first_rank(const sample_step *step)
{
    return step->call.inputs[0]->rank;
}

static bool move_to(sample_step *step, int dim)
{
    return place_outputs(step, dim, step->inputs[0].outer);
}

static bool keep_place(sample_step *step)
{
    return move_to(step, first_dim(step));
}

static int stated_axis(const sample_step *step, int64_t fallback)
{
    return axis_attribute(&step->call, "axis", fallback, first_rank(step));
}

/* Whether an input has along `dim` the samples that input `model` has along its own. */
static bool is_aligned(const sample_step *step, int input, int dim, int model)
{
    const axis_place *own = &step->inputs[input], *other = &step->inputs[model];
    return own->dim == dim && own->outer == other->outer &&
           step->call.inputs[input]->sizes[dim] == step->call.inputs[model]->sizes[other->dim];
}

/* The same, or else it is equal for all samples. `dim` is negative if the input lacks it. */
static bool is_aligned_or_shared(const sample_step *step, int input, int dim, int model)
{
    const wk_tensor *x = step->call.inputs[input];
    if (!x || step->inputs[input].dim == NO_DIM)
        return !x || dim < 0 || x->sizes[dim] == 1;
    return dim >= 0 && is_aligned(step, input, dim, model);
}

static int first_with_samples(const sample_step *step)
{
    int input = 0;
    while (step->inputs[input].dim == NO_DIM)
        input++;
    return input;
}

/* The axes of an attribute, or in later opsets of an input. */
static int_list stated_axes(const sample_step *step, int input)
{
    return has_attribute(&step->call, "axes") ? ints_attribute(&step->call, "axes")
                                              : ints_input(&step->call, input);
}

/* Rules for several inputs ------------------------------------------------------------------- */

static bool broadcasts(sample_step *step)
{
    const import_call *call = &step->call;
    int model = first_with_samples(step), rank = call->outputs[0]->rank;
    int from_end = call->inputs[model]->rank - step->inputs[model].dim;
    if (call->opset < 7 && has_attribute(call, "axis")) /* the second input is aligned there */
        return reaches_only(step, INPUT(0)) && first_dim(step) < stated_axis(step, 0) &&
               keep_place(step);
    for (int i = 0; i < call->input_count; i++) {
        if (call->inputs[i] &&
            !is_aligned_or_shared(step, i, call->inputs[i]->rank - from_end, model))
            return false;
    }
    return place_outputs(step, rank - from_end, step->inputs[model].outer);
}

/* Of its second input, CastLike reads only the dtype. */
static bool casts_alike(sample_step *step)
{
    step->outputs[0] = step->inputs[0];
    return true;
}

static bool joins(sample_step *step)
{
    int dim = first_dim(step);
    for (int i = 0; dim != NO_DIM && i < step->call.input_count; i++) {
        if (!is_aligned(step, i, dim, 0))
            return false;
    }
    return dim != NO_DIM && dim != stated_axis(step, is_type(step->call.node, "Concat")) &&
           keep_place(step);
}

static bool gathers(sample_step *step)
{
    int axis = stated_axis(step, 0), dim = first_dim(step);
    if (dim == NO_DIM)
        return place_outputs(step, axis + step->inputs[1].dim, step->inputs[1].outer);
    return reaches_only(step, INPUT(0)) && dim != axis &&
           move_to(step, dim < axis ? dim : dim + step->call.inputs[1]->rank - 1);
}

static bool multiplies(sample_step *step)
{
    int rank_a = first_rank(step), rank_b = step->call.inputs[1]->rank;
    int a = first_dim(step), b = step->inputs[1].dim, rank = step->call.outputs[0]->rank;
    if (a == rank_a - 1 || (b != NO_DIM && (b == rank_b - 2 || rank_a < 2 || rank_b < 2)))
        return false;
    if (a != NO_DIM && (a == rank_a - 2 || rank_b < 2))
        return b == NO_DIM && move_to(step, rank_b < 2 ? a : rank - 2);
    if (b == rank_b - 1)
        return a == NO_DIM && place_outputs(step, rank - 1, step->inputs[1].outer);
    return broadcasts(step);
}

static bool multiplies_and_adds(sample_step *step)
{
    const wk_tensor *c = step->call.inputs[2];
    return first_dim(step) == (int_attribute(&step->call, "transA", 0) != 0) &&
           reaches_only(step, INPUT(0) | INPUT(2)) &&
           (!c || is_aligned_or_shared(step, 2, c->rank - 2, 0)) && move_to(step, 0);
}

/* A dimension's letter in a term of an equation. Those of an ellipsis count down from -1 at its
 * end. */
static int label_of(const char *term, int rank, int dim)
{
    char letters[WK_MAX_DIMS];
    int count = 0, leading = -1;
    for (; *term && *term != ',' && *term != '-'; term++) {
        if (*term == '.')
            leading = count;
        else if (*term != ' ' && count < WK_MAX_DIMS)
            letters[count++] = *term;
    }
    int unnamed = rank - count;
    if (leading < 0 || dim < leading)
        return dim < count ? letters[dim] : 0;
    return dim < leading + unnamed ? dim - leading - unnamed : letters[dim - unnamed];
}

/* The only dimension with that label, NO_DIM, or WK_MAX_DIMS if there are several. */
static int dim_labelled(const char *term, int rank, int label)
{
    int found = NO_DIM;
    for (int d = 0; d < rank; d++)
        found = label_of(term, rank, d) != label ? found : found == NO_DIM ? d : WK_MAX_DIMS;
    return found;
}

static const char *nth_term(const char *equation, int index)
{
    for (; index > 0 && strchr(equation, ','); index--)
        equation = strchr(equation, ',') + 1;
    return equation;
}

static bool sums_by_equation(sample_step *step)
{
    const import_call *call = &step->call;
    const char *equation = string_attribute(call, "equation", ""), *arrow = strchr(equation, '>');
    int model = first_with_samples(step);
    int label =
        label_of(nth_term(equation, model), call->inputs[model]->rank, step->inputs[model].dim);
    for (int i = 0; i < call->input_count; i++) {
        int dim = dim_labelled(nth_term(equation, i), call->inputs[i]->rank, label);
        if (dim == WK_MAX_DIMS || !is_aligned_or_shared(step, i, dim, model))
            return false;
    }
    int dim = arrow ? dim_labelled(arrow + 1, call->outputs[0]->rank, label) : NO_DIM;
    return dim != NO_DIM && place_outputs(step, dim, step->inputs[model].outer);
}

static bool recurs(sample_step *step)
{
    enum {
        LENGTHS = 4,
        HIDDEN,
        CELL
    };
    int dim = int_attribute(&step->call, "layout", 0) ? 0 : 1;
    if (first_dim(step) != dim ||
        !reaches_only(step, INPUT(0) | INPUT(LENGTHS) | INPUT(HIDDEN) | INPUT(CELL)))
        return false;
    for (int i = LENGTHS; i <= CELL; i++) {
        if (step->call.inputs[i] && !is_aligned(step, i, i == LENGTHS ? 0 : dim, 0))
            return false;
    }
    keep_place(step);
    step->outputs[0].dim = 2 * dim;
    return true;
}

/* Each input starts with the batch, but a mask may lack it, and so may a table of positions. */
static bool takes_batches(sample_step *step)
{
    const import_call *call = &step->call;
    for (int i = 0; first_dim(step) == 0 && i < call->input_count; i++) {
        bool is_short_mask = is_type(call->node, "Attention") && i == 3 && call->inputs[i] &&
                             call->inputs[i]->rank < 4;
        bool is_table =
            is_type(call->node, "RotaryEmbedding") && call->inputs[3] && (i == 1 || i == 2);
        if (!is_aligned_or_shared(step, i, is_short_mask || is_table ? NO_DIM : 0, 0))
            return false;
    }
    return first_dim(step) == 0 && keep_place(step);
}

/* Rules for input 0 alone -------------------------------------------------------------------- */

/* A second output would hold places or statistics that run through the whole batch. */
static bool has_batch_first(sample_step *step)
{
    value_list outputs = step->call.node->outputs;
    for (int i = 1; i < outputs.count; i++) {
        if (outputs.items[i] && outputs.items[i]->use_count > 0)
            return false;
    }
    return first_dim(step) == 0 && keep_place(step);
}

static bool works_on_rows(sample_step *step)
{
    return first_dim(step) < first_rank(step) - 1 &&
           step->call.outputs[0]->rank == first_rank(step) &&
           step->call.inputs[is_type(step->call.node, "QLinearMatMul") ? 3 : 1]->rank == 2 &&
           keep_place(step);
}

static bool works_on_matrices(sample_step *step)
{
    return first_dim(step) < first_rank(step) - 2 && keep_place(step);
}

static bool works_along_axis(sample_step *step)
{
    const import_call *call = &step->call;
    int axis = is_among(call->node, "CumSum CumProd")
                   ? checked_axis(int_input(call, 1, 0), first_rank(step))
                   : stated_axis(step, is_type(call->node, "Split") ? 0 : -1);
    return first_dim(step) != axis && keep_place(step);
}

static bool takes_softmax(sample_step *step)
{
    return step->call.opset >= 13 ? works_along_axis(step)
                                  : first_dim(step) < stated_axis(step, 1) && keep_place(step);
}

static bool normalizes_last_axes(sample_step *step)
{
    return first_dim(step) < stated_axis(step, -1) && broadcasts(step);
}

static bool quantizes(sample_step *step)
{
    const wk_tensor *scale = step->call.inputs[1];
    return (scale->numel == 1 || (scale->rank == 1 && first_dim(step) != stated_axis(step, 1))) &&
           keep_place(step);
}

/* Where `dim` lies once the dimensions in a set are gone. */
static int dim_without(int dim, unsigned removed)
{
    return dim - __builtin_popcount(removed & ((1U << dim) - 1));
}

static bool reduces(sample_step *step)
{
    const import_call *call = &step->call;
    unsigned axes = is_among(call->node, "ArgMax ArgMin")
                        ? 1U << stated_axis(step, 0)
                        : checked_axis_set(stated_axes(step, 1), first_rank(step));
    if (axes == 0)
        return int_attribute(call, "noop_with_empty_axes", 0) && keep_place(step);
    return !(axes >> first_dim(step) & 1) &&
           move_to(step,
                   dim_without(first_dim(step), int_attribute(call, "keepdims", 1) ? 0 : axes));
}

static bool squeezes(sample_step *step)
{
    const wk_tensor *x = step->call.inputs[0];
    unsigned axes = checked_axis_set(stated_axes(step, 1), x->rank), ones = 0;
    for (int d = 0; d < x->rank; d++)
        ones |= (unsigned)(x->sizes[d] == 1) << d;
    axes = axes ? axes : ones;
    return !(axes >> first_dim(step) & 1) && move_to(step, dim_without(first_dim(step), axes));
}

static bool unsqueezes(sample_step *step)
{
    unsigned axes = checked_axis_set(stated_axes(step, 1), step->call.outputs[0]->rank);
    int dim = first_dim(step);
    for (int d = 0; d <= dim; d++)
        dim += (int)(axes >> d & 1);
    return move_to(step, dim);
}

static bool flattens(sample_step *step)
{
    int64_t axis = int_attribute(&step->call, "axis", 1);
    axis += axis < 0 ? first_rank(step) : 0;
    bool is_second = first_dim(step) >= axis;
    int64_t merged =
        dims_product(shape_of(step->call.inputs[0]), is_second ? (int)axis : 0, first_dim(step));
    return place_outputs(step, is_second, merged * step->inputs[0].outer);
}

static bool transposes(sample_step *step)
{
    int_list order = ints_attribute(&step->call, "perm");
    for (int d = 0; d < order.count; d++) {
        if (checked_axis(order.items[d], first_rank(step)) == first_dim(step))
            return move_to(step, d);
    }
    return order.count == 0 && move_to(step, first_rank(step) - 1 - first_dim(step));
}

/* Only an end that no size reaches takes all samples. */
static bool slices(sample_step *step)
{
    const import_call *call = &step->call;
    int_list starts = ints_attribute_or_input(call, "starts", 1, 10),
             ends = ints_attribute_or_input(call, "ends", 2, 10), steps = ints_input(call, 4);
    wk_dims axes = checked_axis_list(stated_axes(step, 3), starts.count, first_rank(step));
    for (int i = 0; i < axes.count && i < starts.count && i < ends.count; i++) {
        if (axes.items[i] == first_dim(step) &&
            (starts.items[i] != 0 || ends.items[i] < INT32_MAX ||
             (i < steps.count && steps.items[i] != 1)))
            return false;
    }
    return keep_place(step);
}

static bool pads(sample_step *step)
{
    int_list amounts = ints_attribute_or_input(&step->call, "pads", 1, 11);
    wk_dims axes = axes_or_all(ints_input(&step->call, 3), first_rank(step));
    if (amounts.count != 2 * (int64_t)axes.count)
        return false;
    for (int i = 0; i < axes.count; i++) {
        if (axes.items[i] == first_dim(step) && (amounts.items[i] || amounts.items[axes.count + i]))
            return false;
    }
    return keep_place(step);
}

static bool tiles(sample_step *step)
{
    int dim = first_dim(step);
    return step->call.inputs[0]->sizes[dim] == step->call.outputs[0]->sizes[dim] &&
           keep_place(step);
}

typedef enum rule_reach {
    FIRST_INPUT, /* holds samples, and no other input depends on the axis */
    ANY_INPUT,   /* some hold samples, and none holds sizes that grow with the axis */
    SIZES_TOO
} rule_reach;

static const struct {
    sample_rule *rule;
    rule_reach reach;
    const char *types;
} rules[] = {
    {keep_place, FIRST_INPUT,
     "Abs Acos Acosh Asin Asinh Atan Atanh Bernoulli BitwiseNot Cast Ceil Celu Clip Cos Cosh "
     "Dropout Elu Erf Exp Floor Gelu HardSigmoid HardSwish Identity IsInf IsNaN LeakyRelu Log Mish "
     "Neg Not RandomNormalLike RandomUniformLike Reciprocal Relu Round Selu Shrink Sigmoid Sign "
     "Sin "
     "Sinh Softplus Softsign Sqrt Swish Tan Tanh ThresholdedRelu"},
    {broadcasts, ANY_INPUT,
     "Add And BitShift BitwiseAnd BitwiseOr BitwiseXor Div Equal Greater GreaterOrEqual Less "
     "LessOrEqual Max Mean Min Mod Mul Or Pow PRelu Sub Sum Where Xor"},
    {has_batch_first, FIRST_INPUT,
     "AveragePool BatchNormalization Col2Im Conv ConvInteger ConvTranspose DepthToSpace "
     "GlobalAveragePool GlobalLpPool GlobalMaxPool GroupNormalization InstanceNormalization LpPool "
     "LRN MaxPool QLinearConv SpaceToDepth STFT"},
    {takes_batches, ANY_INPUT, "Attention GridSample RotaryEmbedding"},
    {reduces, FIRST_INPUT,
     "ArgMax ArgMin ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin "
     "ReduceProd ReduceSum ReduceSumSquare"},
    {works_along_axis, FIRST_INPUT, "CumProd CumSum LpNormalization Split TopK"},
    {takes_softmax, FIRST_INPUT, "Hardmax LogSoftmax Softmax"},
    {normalizes_last_axes, FIRST_INPUT, "LayerNormalization RMSNormalization"},
    {works_on_rows, FIRST_INPUT, "MatMulInteger QLinearMatMul"},
    {works_on_matrices, FIRST_INPUT, "Det Trilu"},
    {quantizes, FIRST_INPUT, "DequantizeLinear QuantizeLinear"},
    {casts_alike, ANY_INPUT, "CastLike"},
    {multiplies, ANY_INPUT, "MatMul"},
    {multiplies_and_adds, ANY_INPUT, "Gemm"},
    {sums_by_equation, ANY_INPUT, "Einsum"},
    {recurs, ANY_INPUT, "GRU LSTM RNN"},
    {joins, ANY_INPUT, "Concat GatherElements"},
    {gathers, ANY_INPUT, "Gather"},
    {squeezes, FIRST_INPUT, "Squeeze"},
    {unsqueezes, FIRST_INPUT, "Unsqueeze"},
    {flattens, FIRST_INPUT, "Flatten"},
    {transposes, FIRST_INPUT, "Transpose"},
    {slices, FIRST_INPUT, "Slice"},
    {pads, FIRST_INPUT, "Pad"},
    {tiles, FIRST_INPUT, "Tile"},
    {follow_reshape, SIZES_TOO, "Reshape"},
    {follow_expand, SIZES_TOO, "Expand"},
    {follow_resize, SIZES_TOO, "Resize Upsample"},
    {follow_fill, SIZES_TOO, "ConstantOfShape"},
    {follow_shape, SIZES_TOO, "Shape Size"},
};

bool follow_samples(sample_step *step)
{
    const import_node *node = step->call.node;
    bool has_samples = false, has_sizes = false;
    for (int i = 0; i < step->call.input_count; i++) {
        has_samples |= step->inputs[i].dim != NO_DIM;
        has_sizes |= step->inputs[i].multiples != NULL;
    }
    if (has_sizes && !has_samples && !is_among(node, "Expand ConstantOfShape Shape Size"))
        return follow_sizes(step);
    for (int i = 0; i < COUNT_OF(rules); i++) {
        if (!is_among(node, rules[i].types))
            continue;
        bool applies = rules[i].reach == SIZES_TOO ||
                       (has_samples && !has_sizes &&
                        (rules[i].reach == ANY_INPUT || reaches_only(step, INPUT(0))));
        return applies && rules[i].rule(step);
    }
    return false;
}
