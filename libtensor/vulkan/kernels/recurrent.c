#include "libtensor/vulkan/kernels/recurrence.h"

extern const shader recurrent_held_shader, recurrent_step_shader;

/* Starts each step's sums as the input's product. The cells add the biases. */
static void multiply_inputs(const recurrence *r)
{
    wk_tensor x = rows_of_sequence(r, r->call->inputs[RECURRENT_X]);
    for (int d = 0; d < r->n.directions; d++) {
        wk_tensor sums = record_part(r, d, 0, r->n.sums);
        wk_tensor weight = transposed_view(r->call->inputs[weight_input(d, WEIGHT_IH)]);
        launch_product(r->device, &(gpu_product){&sums, &x, .b = &weight});
    }
}

/* The product with h, which has no depth where that is all zeros. */
static void use_states(recurrence *r)
{
    recurrent_args *args = &r->args;
    args->product = (step_product){.weight_stride = args->state,
                                   .operand_stride = args->state,
                                   .depth = args->h_in ? args->state : 0,
                                   .units = args->hidden};
    for (int d = 0; d < r->n.directions; d++) {
        args->product.weights[d] = args->directions[d].weight_hh;
        args->product.operands[d] =
            args->h_in + (address)(d * r->n.batch * r->n.state) * sizeof(float);
    }
}

/* The step's second product, with the part of its record at `offset`. */
static void use_record(recurrence *r, int64_t offset, const address *weights, uint32_t units)
{
    uint32_t hidden = r->args.hidden;
    wk_tensor parts[2] = {0};
    for (int d = 0; d < r->n.directions; d++)
        parts[d] = record_part(r, d, offset, hidden);
    r->args.product = (step_product){
        {weights[0], weights[1]}, .weight_stride = hidden, .depth = hidden, .units = units};
    use_step_rows(r, parts, r->args.first_step, 0);
}

/* `later_weights` are those of the projection, or of the candidate of a GRU that resets first. */
static void take_step(recurrence *r, const address *later_weights)
{
    const shader *code = &recurrent_step_shader;
    use_states(r);
    if (r->attrs->resets_first) {
        launch_phase(r, code, PHASE_RESET, 2);
        use_record(r, r->n.memory, later_weights, r->args.hidden);
    }
    launch_phase(r, code, PHASE_CELL, r->attrs->resets_first ? 1 : gate_count(r->attrs->cell));
    if (r->n.projects) {
        use_record(r, r->n.unprojected, later_weights, r->args.state);
        launch_phase(r, code, PHASE_PROJECTION, 1);
    }
}

/* All groups read the old h, so the steps write to two places in turn, and the last to h_out. */
static void take_single_steps(recurrence *r)
{
    recurrent_args *args = &r->args;
    wk_tensor spare = state_for(r, NULL, r->n.state);
    address places[] = {address_of(r->device, &spare), args->h_out}, later_weights[2] = {0};
    for (int d = 0; d < r->n.directions; d++) {
        address candidate_offset = (address)(2 * r->n.hidden * r->n.state) * sizeof(float);
        later_weights[d] =
            r->attrs->resets_first
                ? args->directions[d].weight_hh + candidate_offset
                : contiguous_address(r->device, r->call->inputs[weight_input(d, WEIGHT_HR)],
                                     WK_FLOAT32);
    }
    for (int64_t step = 0; step < r->n.steps; step++) {
        args->first_step = (int32_t)step;
        args->h_out = places[(r->n.steps - step) % 2];
        take_step(r, later_weights);
        args->h_in = args->h_out;
        args->c_in = args->c_out;
    }
}

static void take_steps(recurrence *r)
{
    wk_tensor *const *inputs = r->call->inputs;
    for (int d = 0; d < r->n.directions; d++) {
        direction_args *way = &r->args.directions[d];
        way->weight_hh =
            contiguous_address(r->device, inputs[weight_input(d, WEIGHT_HH)], WK_FLOAT32);
        way->bias_ih = contiguous_address(r->device, inputs[weight_input(d, BIAS_IH)], WK_FLOAT32);
        way->bias_hh = contiguous_address(r->device, inputs[weight_input(d, BIAS_HH)], WK_FLOAT32);
    }
    r->args.h_in = contiguous_address(r->device, inputs[RECURRENT_H0], WK_FLOAT32);
    r->args.c_in = contiguous_address(r->device, inputs[RECURRENT_C0], WK_FLOAT32);
    if (!holds_weights(r)) {
        take_single_steps(r);
        return;
    }
    for (int64_t step = 0; step < r->n.steps; step += HELD_STEPS)
        launch_held(r, &recurrent_held_shader, step, min_int64(step + HELD_STEPS, r->n.steps));
}

static void run_recurrent(gpu *device, const op_call *call)
{
    wk_tensor *const *outputs = call->outputs;
    recurrent_sizes n = recurrent_sizes_of(call->inputs, call->attrs);
    if (n.batch == 0)
        return;
    wk_tensor records =
        call->output_count > RECURRENT_RECORDS && outputs[RECURRENT_RECORDS]
            ? *outputs[RECURRENT_RECORDS]
            : scratch_tensor(device, WK_FLOAT32, WK_DIMS(n.directions, n.steps, n.batch, n.record));
    recurrence r = describe_gpu_recurrence(device, call, &records);
    wk_tensor y = outputs[RECURRENT_Y]->dtype == WK_FLOAT32
                      ? *outputs[RECURRENT_Y]
                      : scratch_sequence(&r, n.directions * n.state);
    wk_tensor h = state_for(&r, outputs[RECURRENT_H], n.state);
    wk_tensor c = state_for(&r, outputs[RECURRENT_C], n.hidden);
    use_as_y(&r, &y);
    r.args.h_out = address_of(device, &h);
    r.args.c_out = address_of(device, &c);
    multiply_inputs(&r);
    take_steps(&r);
    finish_output(device, outputs[RECURRENT_Y], &y);
    finish_output(device, outputs[RECURRENT_H], &h);
    finish_output(device, outputs[RECURRENT_C], &c);
}

const gpu_kernel recurrent_gpu_kernels[] = {
    {&recurrent_op, run_recurrent, .decline = decline_recurrence},
    {0},
};
