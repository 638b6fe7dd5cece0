#include "libtensor/vulkan/kernels/recurrence.h"

extern const shader recurrent_held_backward_shader, recurrent_step_backward_shader,
    recurrent_padding_shader;

typedef struct backward_pass {
    recurrence r;

    /* For each direction, [rows, width]: the gradients of the input's part of the sums, of the part
     * from h, of the projection's result and of the peepholes. The first two are the same, except
     * for a GRU that resets last. */
    wk_tensor sums[2], product[2], projected[2], peephole[2];

    int64_t meet_h; /* the rows of weight_hh that meet h, and not r * h */
    address transposed_hh[2], transposed_hr[2]; /* for single steps */
} backward_pass;

static const wk_tensor *grad_of_output(const op_call *call, int output)
{
    return call->inputs[RECURRENT_INPUT_COUNT + output];
}

static address take_grads(const recurrence *r, wk_tensor *grads, int64_t width)
{
    *grads = scratch_tensor(r->device, WK_FLOAT32, WK_DIMS(r->rows, width));
    return address_of(r->device, grads);
}

static void make_room(backward_pass *pass, int d)
{
    const recurrence *r = &pass->r;
    direction_args *way = &pass->r.args.directions[d];
    way->sums_grad = take_grads(r, &pass->sums[d], r->n.sums);
    pass->product[d] = pass->sums[d];
    if (r->attrs->cell == CELL_GRU && !r->attrs->resets_first)
        way->product_grad = take_grads(r, &pass->product[d], r->n.sums);
    if (r->n.projects)
        way->projected_grad = take_grads(r, &pass->projected[d], r->n.state);
    if (way->peephole)
        way->peephole_grad = take_grads(r, &pass->peephole[d], 3 * r->n.hidden);
}

/* ---- The recurrence ---- */

static address transposed_weight(const recurrence *r, int input)
{
    if (!r->call->inputs[input])
        return 0;
    wk_tensor view = transposed_view(r->call->inputs[input]);
    return contiguous_address(r->device, &view, WK_FLOAT32);
}

/* The product that takes the columns from `first` up to `end` of a step's gradients back through a
 * transposed weight. */
static void use_grads(recurrence *r, const wk_tensor *grads, const address *weights, int64_t step,
                      int64_t first, int64_t end)
{
    r->args.product = (step_product){.weight_stride = (uint32_t)grads[0].sizes[1],
                                     .depth = (uint32_t)(end - first),
                                     .units = r->args.hidden};
    for (int d = 0; d < r->n.directions; d++)
        r->args.product.weights[d] = weights[d] + (address)first * sizeof(float);
    use_step_rows(r, grads, step, first);
}

/* Launches a phase that starts with what reaches h from the step `later`, if there is one. */
static void return_to_state(backward_pass *pass, int64_t later, uint32_t phase)
{
    recurrence *r = &pass->r;
    bool exists = later < r->n.steps;
    use_grads(r, pass->product, pass->transposed_hh, exists ? later : 0, 0,
              exists ? pass->meet_h : 0);
    r->args.product.units = r->args.state;
    launch_phase(r, &recurrent_step_backward_shader, phase, 1);
    r->args.h_in = r->args.h_out;
}

static void undo_step(backward_pass *pass, int64_t step)
{
    recurrence *r = &pass->r;
    r->args.first_step = (int32_t)step;
    return_to_state(pass, step + 1, r->n.projects ? PHASE_PROJECTION : PHASE_CELL);
    if (r->n.projects) {
        use_grads(r, pass->projected, pass->transposed_hr, step, 0, r->n.state);
        launch_phase(r, &recurrent_step_backward_shader, PHASE_CELL, 1);
    } else if (r->attrs->resets_first) {
        use_grads(r, pass->product, pass->transposed_hh, step, pass->meet_h, r->n.sums);
        launch_phase(r, &recurrent_step_backward_shader, PHASE_RESET, 1);
    }
    r->args.c_in = r->args.c_out;
}

static void undo_single_steps(backward_pass *pass)
{
    recurrence *r = &pass->r;
    for (int d = 0; d < r->n.directions; d++) {
        pass->transposed_hh[d] = transposed_weight(r, weight_input(d, WEIGHT_HH));
        pass->transposed_hr[d] = transposed_weight(r, weight_input(d, WEIGHT_HR));
    }
    for (int64_t step = r->n.steps - 1; step >= 0; step--)
        undo_step(pass, step);
    if (r->call->outputs[RECURRENT_H0])
        return_to_state(pass, 0, PHASE_FIRST_STATE);
}

static void undo_held_steps(recurrence *r)
{
    for (int d = 0; d < r->n.directions; d++)
        r->args.directions[d].weight_hh =
            contiguous_address(r->device, r->call->inputs[weight_input(d, WEIGHT_HH)], WK_FLOAT32);
    for (int64_t end = r->n.steps; end > 0; end -= HELD_STEPS)
        launch_held(r, &recurrent_held_backward_shader, max_int64(end - HELD_STEPS, 0), end);
}

static void undo_steps(backward_pass *pass)
{
    recurrence *r = &pass->r;
    const op_call *call = r->call;
    const wk_tensor *y = grad_of_output(call, RECURRENT_Y);
    if (y) {
        wk_tensor widened = y->dtype == WK_FLOAT32 ? *y : contiguous_as(r->device, y, WK_FLOAT32);
        use_as_y(r, &widened);
    }
    wk_tensor h = state_for(r, call->outputs[RECURRENT_H0], r->n.state);
    wk_tensor c = state_for(r, call->outputs[RECURRENT_C0], r->n.hidden);
    r->args.h_in = contiguous_address(r->device, grad_of_output(call, RECURRENT_H), WK_FLOAT32);
    r->args.c_in = contiguous_address(r->device, grad_of_output(call, RECURRENT_C), WK_FLOAT32);
    r->args.h_out = address_of(r->device, &h);
    r->args.c_out = address_of(r->device, &c);
    if (holds_weights(r))
        undo_held_steps(r);
    else
        undo_single_steps(pass);
    finish_output(r->device, call->outputs[RECURRENT_H0], &h);
    finish_output(r->device, call->outputs[RECURRENT_C0], &c);
}

/* ---- The products over all steps ---- */

/* The input's rows, with zeros past each length, where it may hold NaN. */
static wk_tensor used_inputs(const recurrence *r)
{
    const wk_tensor *x = r->call->inputs[RECURRENT_X];
    if (!r->args.lengths)
        return rows_of_sequence(r, x);
    wk_tensor copy = scratch_sequence(r, r->n.features);
    launch_copy(r->device, &copy, x);
    recurrence padding = *r;
    use_as_y(&padding, &copy);
    padding.args.state = (uint32_t)r->n.features;
    launch_over_sequences(&padding, &recurrent_padding_shader, copy.numel);
    return rows_of_sequence(r, &copy);
}

/* The gradients of the rows from `first` up to `end` of a weight and its bias, which met `operand`
 * and gave what has `grads`. Either may be NULL, and without the weight's, so may the operand. */
static void sum_over_steps(gpu *device, const wk_tensor *weight, const wk_tensor *bias,
                           const wk_tensor *grads, const wk_tensor *operand, int64_t first,
                           int64_t end)
{
    if (first == end || (!weight && !bias))
        return;
    int64_t count = end - first, columns = weight ? weight->sizes[1] : 0;
    wk_tensor a = matrix_in(grads, first, count, grads->sizes[0], 1, grads->sizes[1]);
    wk_tensor sums = bias ? matrix_in(bias, first, count, 1, 1, 1) : (wk_tensor){0};
    if (!weight) {
        launch_row_sums(device, &sums, &a);
        return;
    }
    wk_tensor c = matrix_in(weight, first * columns, count, columns, columns, 1);
    launch_product(device, &(gpu_product){&c, &a, operand, .row_sums = bias ? &sums : NULL});
}

static void find_weight_grads(const backward_pass *pass, int d, const wk_tensor *x)
{
    const recurrence *r = &pass->r;
    const recurrent_sizes *n = &r->n;
    wk_tensor *const *out = r->call->outputs + weight_input(d, WEIGHT_IH);
    wk_tensor old_h = record_part(r, d, n->old_h, n->state);
    wk_tensor memory = record_part(r, d, n->memory, n->hidden);
    wk_tensor unprojected = record_part(r, d, n->unprojected, n->hidden);
    const wk_tensor *product = &pass->product[d];
    sum_over_steps(r->device, out[WEIGHT_IH], out[BIAS_IH], &pass->sums[d], x, 0, n->sums);
    sum_over_steps(r->device, out[WEIGHT_HH], out[BIAS_HH], product, &old_h, 0, pass->meet_h);
    sum_over_steps(r->device, out[WEIGHT_HH], out[BIAS_HH], product, &memory, pass->meet_h,
                   n->sums);
    sum_over_steps(r->device, out[WEIGHT_HR], NULL, &pass->projected[d], &unprojected, 0, n->state);
    sum_over_steps(r->device, NULL, out[PEEPHOLE], &pass->peephole[d], NULL, 0, 3 * n->hidden);
}

static void find_input_grad(const backward_pass *pass, const wk_tensor *output)
{
    const recurrence *r = &pass->r;
    wk_tensor grad = rows_of_sequence(r, output);
    for (int d = 0; d < r->n.directions; d++)
        launch_product(r->device, &(gpu_product){&grad, &pass->sums[d],
                                                 r->call->inputs[weight_input(d, WEIGHT_IH)],
                                                 .residual = d > 0 ? &grad : NULL});
}

static void run_recurrent_backward(gpu *device, const op_call *call)
{
    backward_pass pass = {
        .r = describe_gpu_recurrence(device, call, grad_of_output(call, RECURRENT_RECORDS))};
    const recurrence *r = &pass.r;
    pass.meet_h = r->attrs->resets_first ? 2 * r->n.hidden : r->n.sums;
    for (int d = 0; d < r->n.directions; d++)
        make_room(&pass, d);
    undo_steps(&pass);
    wk_tensor x = {0};
    if (call->outputs[weight_input(0, WEIGHT_IH)] || call->outputs[weight_input(1, WEIGHT_IH)])
        x = used_inputs(r);
    for (int d = 0; d < r->n.directions; d++)
        find_weight_grads(&pass, d, &x);
    if (call->outputs[RECURRENT_X])
        find_input_grad(&pass, call->outputs[RECURRENT_X]);
}

const gpu_kernel recurrent_backward_gpu_kernels[] = {
    {&recurrent_backward_op, run_recurrent_backward, .decline = decline_recurrence},
    {0},
};
