/* The rules for sizes: how they are computed from the axis's own, and what nodes make of them. */
#include <string.h>

#include "onnx_import/analyse/sample_axis.h"

enum {
    SEVERAL = -2
};

/* The only element of a vector of sizes that grows with the axis, NO_DIM, or SEVERAL. */
static int growing_element(axis_place sizes)
{
    wk_dims flags = WK_NO_DIMS;
    if (sizes.dim != NO_DIM || (sizes.multiples && !dims_from_tensor(sizes.multiples, &flags)))
        return SEVERAL;
    int found = NO_DIM;
    for (int i = 0; i < flags.count; i++)
        found = !flags.items[i] ? found : found == NO_DIM ? i : SEVERAL;
    return found;
}

/* Sizes that are computed from others may be replaced only where no other axis is free. */
static bool replace_shape(sample_step *step, wk_dims shape)
{
    const import_node *node = step->call.node;
    step->is_stuck =
        node->inputs.count < 2 || (step->has_other_axes && node->inputs.items[1]->varies);
    import_value *constant =
        step->is_stuck
            ? NULL
            : new_size_constant(step->loader,
                                arena_format(step->loader->memory, "%s/shape", node->name), shape);
    if (constant)
        node->inputs.items[1] = constant;
    return constant;
}

/* Reshaping -----------------------------------------------------------------------------------
 * It keeps the order of the elements, in which `before` blocks hold a part of each sample in turn.
 */

static bool can_hold_axis(wk_dims shape, int dim, int64_t before, int64_t size)
{
    int64_t start = dims_product(shape, 0, dim), end = start * shape.items[dim];
    return start > 0 && before * size > 0 && before % start == 0 && end % (before * size) == 0;
}

/* A size of 1 fits on both sides of a border. It takes a dimension of its own if there is one, and
 * else the inner one, as a batch does with heads, unless that is the last, as when it is merged
 * with time. A bad choice is safe, since it makes a later rule refuse. */
static int choose_dim(wk_dims shape, int64_t before, int64_t size, int old_dim)
{
    int own = NO_DIM, merged = NO_DIM;
    for (int d = 0; d < shape.count; d++) {
        if (!can_hold_axis(shape, d, before, size))
            continue;
        if (shape.items[d] == size && (own == NO_DIM || d == old_dim))
            own = d;
        if (merged == NO_DIM || d < shape.count - 1)
            merged = d;
    }
    return own != NO_DIM ? own : merged;
}

/* In a Reshape's shape, 0 copies the input's size, and -1 takes what is left. */
static bool make_shape_follow(sample_step *step, wk_dims written, int dim, bool zero_copies)
{
    wk_dims result = shape_of(step->call.outputs[0]);
    if (written.items[dim] == -1)
        return true;
    if (zero_copies && dim == step->inputs[0].dim &&
        result.items[dim] == step->call.inputs[0]->sizes[dim]) {
        written.items[dim] = 0;
        return replace_shape(step, written);
    }
    for (int d = 0; d < written.count; d++) {
        step->is_stuck |= written.items[d] == -1 && step->has_other_axes;
        written.items[d] = written.items[d] == -1 ? result.items[d] : written.items[d];
    }
    written.items[dim] = -1;
    return !step->is_stuck && replace_shape(step, written);
}

bool follow_reshape(sample_step *step)
{
    const import_call *call = &step->call;
    axis_place x = step->inputs[0];
    wk_dims result = shape_of(call->outputs[0]);
    wk_dims written = dims_of_list(ints_attribute_or_input(call, "shape", 1, 5));
    int dim = growing_element(step->inputs[1]);
    if (x.dim == NO_DIM || dim == SEVERAL || written.count != result.count)
        return false;
    bool zero_copies = !int_attribute(call, "allowzero", 0);
    if (zero_copies && x.dim < written.count && written.items[x.dim] == 0) {
        if (dim != NO_DIM)
            return false;
        dim = x.dim;
    }
    int64_t before = dims_product(shape_of(call->inputs[0]), 0, x.dim) * x.outer;
    bool follows = dim != NO_DIM;
    dim = follows ? dim : choose_dim(result, before, step->axis_size, x.dim);
    return dim != NO_DIM && can_hold_axis(result, dim, before, step->axis_size) &&
           (follows || make_shape_follow(step, written, dim, zero_copies)) &&
           place_outputs(step, dim, before / dims_product(result, 0, dim));
}

/* Other nodes that take sizes ---------------------------------------------------------------- */

bool follow_expand(sample_step *step)
{
    const wk_tensor *x = step->call.inputs[0], *y = step->call.outputs[0];
    wk_dims written = dims_input(&step->call, 1, WK_NO_DIMS);
    axis_place place = step->inputs[0];
    int element = growing_element(step->inputs[1]);
    if (element == SEVERAL || place.multiples)
        return false;
    if (place.dim == NO_DIM) {
        int dim = element + y->rank - written.count, own = dim - (y->rank - x->rank);
        return (own < 0 || x->sizes[own] == 1) && place_outputs(step, dim, 1);
    }
    int dim = place.dim + y->rank - x->rank, stated = dim - (y->rank - written.count);
    if (x->sizes[place.dim] != y->sizes[dim] || (element != NO_DIM && element != stated))
        return false;
    if (element == NO_DIM && stated >= 0 && written.items[stated] != 1) {
        written.items[stated] = 1;
        if (!replace_shape(step, written))
            return false;
    }
    return place_outputs(step, dim, place.outer);
}

bool follow_fill(sample_step *step)
{
    int dim = growing_element(step->inputs[0]);
    return dim >= 0 && place_outputs(step, dim, 1);
}

bool follow_resize(sample_step *step)
{
    const import_call *call = &step->call;
    axis_place x = step->inputs[0];
    const char *mode = string_attribute(call, "coordinate_transformation_mode", "");
    if (x.dim == NO_DIM || !reaches_only(step, INPUT(0) | INPUT(3)) ||
        has_attribute(call, "axes") || strncmp(mode, "tf_", 3) == 0 ||
        call->inputs[0]->sizes[x.dim] != call->outputs[0]->sizes[x.dim])
        return false;
    if (call->inputs[3] && call->inputs[3]->numel > 0) {
        step->is_stuck = growing_element(step->inputs[3]) == NO_DIM;
        return growing_element(step->inputs[3]) == x.dim &&
               strcmp(string_attribute(call, "keep_aspect_ratio_policy", "stretch"), "stretch") ==
                   0 &&
               place_outputs(step, x.dim, x.outer);
    }
    real_list scales = call->opset < 9 ? reals_attribute(call, "scales")
                                       : reals_input(call, call->opset < 11 ? 1 : 2);
    return x.dim < scales.count && scales.items[x.dim] == 1 && place_outputs(step, x.dim, x.outer);
}

/* Computing sizes ---------------------------------------------------------------------------- */

static bool give_multiples(sample_step *step, int output, wk_tensor *flags)
{
    wk_tensor *wrong =
        wk_logical_or(wk_lt(flags, wk_scalar_int(0)), wk_gt(flags, wk_scalar_int(1)));
    if (wk_item(wk_any(wrong, WK_NO_DIMS, false)) != 0)
        return false;
    bool any = wk_item(wk_any(flags, WK_NO_DIMS, false)) != 0;
    step->outputs[output] = (axis_place){NO_DIM, .multiples = any ? wk_contiguous(flags) : NULL};
    return true;
}

bool follow_shape(sample_step *step)
{
    const import_call *call = &step->call;
    if (step->inputs[0].dim == NO_DIM)
        return true;
    if (is_type(call->node, "Size"))
        return give_multiples(step, 0, typed_scalar(1, WK_INT64));
    int64_t flags[WK_MAX_DIMS] = {0};
    flags[step->inputs[0].dim] = 1;
    return give_multiples(step, 0,
                          wk_slice(int_vector((int_list){flags, call->inputs[0]->rank}), 0,
                                   int_attribute(call, "start", 0),
                                   int_attribute(call, "end", WK_END), 1));
}

static wk_tensor *multiples_of(const sample_step *step, int input)
{
    return step->inputs[input].multiples ? step->inputs[input].multiples
                                         : wk_zeros(shape_of(step->call.inputs[input]),
                                                    WK_OPTS(wk_tensor_opts, .dtype = WK_INT64));
}

/* A node that only moves the elements of the inputs in `moved` moves their flags alike. */
static bool move_multiples(sample_step *step, unsigned moved)
{
    import_call call = step->call;
    size_t room = (size_t)(call.input_count + call.output_count) + 2 * (size_t)OPERATOR_SLOTS;
    wk_tensor **tensors = scope_allocate(room, sizeof(wk_tensor *));
    if (!tensors || !reaches_only(step, moved))
        return false;
    for (int i = 0; i < call.input_count; i++)
        tensors[i] = call.inputs[i] && is_in_set(moved, i) ? multiples_of(step, i) : call.inputs[i];
    call.inputs = tensors;
    call.outputs = tensors + call.input_count + OPERATOR_SLOTS;
    if (!failed())
        call.row->run(&call);
    for (int i = 0; i < call.output_count && !failed(); i++) {
        if (call.outputs[i])
            give_multiples(step, i, call.outputs[i]);
    }
    return !failed();
}

/* Whether `condition` holds wherever input 0 grows with the axis. */
static bool holds_for_multiples(const sample_step *step, wk_tensor *condition)
{
    wk_tensor *is_plain = wk_eq(multiples_of(step, 0), wk_scalar_int(0));
    return wk_item(wk_all(wk_logical_or(is_plain, condition), WK_NO_DIMS, false)) > 0;
}

bool follow_sizes(sample_step *step)
{
    const import_node *node = step->call.node;
    wk_tensor *const *inputs = step->call.inputs, *y = step->call.outputs[0];
    if (is_among(node, "Gather Slice Split Squeeze Unsqueeze Reshape Identity"))
        return move_multiples(step, INPUT(0));
    if (is_among(node, "Concat Where"))
        return move_multiples(step, is_type(node, "Where") ? INPUT(1) | INPUT(2) : ALL_INPUTS);
    if (is_among(node, "Cast"))
        return y->dtype != WK_BOOL && give_multiples(step, 0, multiples_of(step, 0));
    if (is_among(node, "Mul"))
        return give_multiples(step, 0, wk_add(multiples_of(step, 0), multiples_of(step, 1)));
    if (is_among(node, "Div"))
        return holds_for_multiples(step, wk_eq(wk_mul(y, inputs[1]), inputs[0])) &&
               give_multiples(step, 0, wk_sub(multiples_of(step, 0), multiples_of(step, 1)));
    if (is_among(node, "ReduceProd"))
        return y->numel == 1 && reaches_only(step, INPUT(0)) &&
               give_multiples(
                   step, 0,
                   wk_reshape(wk_sum(multiples_of(step, 0), WK_NO_DIMS, false), shape_of(y)));
    /* Exporters compare a shape with -1, which no size is. */
    return is_among(node, "Equal") && reaches_only(step, INPUT(0)) &&
           holds_for_multiples(step, wk_lt(inputs[1], wk_scalar_int(0)));
}
