#include "plan/fit.h"

#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/dispatch/widening.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/view.h"
#include "plan/size_code.h"

static bool is_unchanged(const wk_tensor *x, const wk_tensor *described)
{
    if (x->storage != described->storage || x->offset != described->offset)
        return false;
    for (int d = 0; d < x->rank; d++) {
        if (x->sizes[d] != described->sizes[d] || x->strides[d] != described->strides[d])
            return false;
    }
    return true;
}

void set_layout(plan_runner *runner, const plan_value *value, wk_tensor *described)
{
    wk_tensor *x = runner_tensor(runner, value);
    if (!described->storage) {
        bool grows_in_place = value->feeds && value->parent;
        storage *memory = &runner->values[(grows_in_place ? value->parent : value)->index].own;
        if (value->is_row_major && !described->contiguous)
            tensor_order_as(described, (const int[WK_MAX_DIMS]){0, 1, 2, 3, 4, 5, 6, 7});
        tensor_place(described, memory, value->first_element,
                     value->strides ? value->strides : described->strides);
    }
    if (is_unchanged(x, described))
        return;
    *x = *described;
    x->serial = ++runner->clock;
}

void set_shape(plan_runner *runner, const plan_value *value, wk_dims shape)
{
    wk_tensor described;
    if (tensor_describe_in(&described, value->dtype, shape.items, shape.count))
        set_layout(runner, value, &described);
}

bool needs_fitting(plan_runner *runner, size_t index)
{
    const plan_step *step = &runner->program->steps.items[index];
    runner_step *own = &runner->steps[index];
    bool is_stale = own->fitted_at == 0 || step->call.op->flags & OP_SHAPE_FROM_DATA;
    if (step->sizes)
        is_stale |= update_sizes(runner, step->sizes, (void *)own->call.attrs);
    for (int i = 0; i < step_operand_count(step) && !is_stale; i++)
        is_stale =
            step->operands[i] && runner_tensor(runner, step->operands[i])->serial > own->fitted_at;
    if (is_stale)
        own->fitted_at = 0;
    return is_stale;
}

static bool check_next_state(const plan_runner *runner, const plan_port *state, const wk_tensor *x)
{
    for (int d = 0; d < x->rank; d++) {
        if (state->axes[d] != FIXED_AXIS && x->sizes[d] > state->most.items[d])
            return fail(
                WK_ERROR_SHAPE,
                "the state \"%s\" is full: it would become %s, but \"%s\" is at most %" PRId64
                "; reset or shorten the state, or make a plan with a higher bound",
                state->name, SHAPE_TEXT(x), runner->program->axes[state->axes[d]].name,
                state->most.items[d]);
    }
    return check_fits_port(runner->program, (int)(state - runner->program->ports), x->dtype,
                           shape_of(x));
}

/* A value that takes over an input's memory must lie as that does. */
static void follow_host(const plan_runner *runner, const plan_step *step, wk_tensor *result)
{
    const wk_tensor *input =
        runner_tensor(runner, step->operands[__builtin_ctz(step->spare_inputs)]);
    if (!same_layout(result, input))
        tensor_place(result, &runner->values[step_output(step, 0)->index].own, 0, input->strides);
}

bool describe_results(plan_runner *runner, size_t index)
{
    const plan_step *step = &runner->program->steps.items[index];
    runner_step *own = &runner->steps[index];
    op_call trial = {step->call.op,
                     own->call.attrs,
                     own->call.inputs,
                     runner->described_outputs,
                     step->call.input_count,
                     step->call.output_count,
                     .room = runner->described};
    if (!infer_call(&trial))
        return false;
    own->gives_view = trial.output_count == 1 && trial.outputs[0] && trial.outputs[0]->storage;
    for (int i = 0; i < trial.output_count; i++) {
        const plan_value *value = step_output(step, i);
        wk_tensor *result = trial.outputs[i];
        own->call.outputs[i] = result ? runner_tensor(runner, value) : NULL;
        if (!result || (trial.input_count > 0 && value == step->operands[0]))
            continue;
        if (value->host)
            follow_host(runner, step, result);
        if (value->feeds && !check_next_state(runner, value->feeds, result))
            return false;
        set_layout(runner, value, result);
    }
    return true;
}

void prepare_call(const plan_step *step, op_call *call)
{
    call->kernel = step->call.kernel;
    call->packs_once = step->call.packs_once;
    call->widened = step->through_float32 ? operands_to_widen(call) : 0;
    call->packed_size = call->scratch_size = 0;
    call->packed = call->scratch = NULL;
    prepare_kernel(call);
    if (step->call.packed)
        call->packed_dtype = step->call.packed_dtype;
}

size_t scratch_bytes(const op_call *call)
{
    return (call->packs_once ? 0 : align_size(call->packed_size)) + call->scratch_size;
}

void give_scratch(const plan_step *step, op_call *call, char *scratch)
{
    call->packed = call->packs_once ? step->call.packed : scratch;
    call->scratch = scratch + scratch_bytes(call) - call->scratch_size;
}

void compute_on_host(op_call call)
{
    call.device = WK_CPU;
    run_kernel(&call);
}

bool describe_new_stack(plan_runner *runner, size_t index)
{
    const expand_attrs *attrs = runner->steps[index].call.attrs;
    set_shape(runner, runner->program->steps.items[index].operands[0], concrete_dims(attrs->shape));
    return !failed();
}

bool describe_stack(plan_runner *runner, const plan_step *step)
{
    const wk_tensor *item = runner_tensor(runner, step->operands[0]);
    const wk_tensor *stack = runner_tensor(runner, step_output(step, 0));
    if (!runner->trip.is_first && !dims_equal(dims_without(shape_of(stack), 0), shape_of(item)))
        return fail(WK_ERROR_SHAPE, "a loop gives an output %s, but gave %s in its first trip",
                    SHAPE_TEXT(item), DIMS_TEXT(dims_without(shape_of(stack), 0)));
    set_shape(runner, step_output(step, 0), dims_with(shape_of(item), 0, runner->trip.count));
    return !failed();
}

bool check_demand(const op_call *call)
{
    const require_attrs *attrs = call->attrs;
    if (attrs->check)
        return attrs->check(concrete_dims(attrs->a), concrete_dims(attrs->b), attrs->demand);
    return attrs->excess.concrete == 0 ||
           fail(WK_ERROR_ARGUMENT, "the plan holds only where %s", attrs->demand);
}

static const char *path_of_step(location *self)
{
    return ((step_context *)self)->module_path;
}

void enter_program(const plan_program *program, step_context *context)
{
    *context = (step_context){{path_of_step},       "",
                              this_thread.workers,  this_thread.blas_forbidden,
                              this_thread.api_name, this_thread.location};
    this_thread.workers = program->threads;
    this_thread.blas_forbidden = true;
    this_thread.location = &context->base;
}

void leave_program(const step_context *context)
{
    this_thread.workers = context->workers;
    this_thread.blas_forbidden = context->blas_forbidden;
    this_thread.api_name = context->api_name;
    this_thread.location = context->location;
}
