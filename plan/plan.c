/* Making an inference plan, and describing it. */
#include "plan/plan.h"

#include "libtensor/base/callback.h"
#include "libtensor/base/object.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "plan/device_run.h"
#include "plan/embedded.h"
#include "trace/session.h"

bool enter_plan(const wk_plan *plan, plan_use use)
{
    _Atomic unsigned *users = (_Atomic unsigned *)&plan->users;
    unsigned conflicts = use == REFRESHING ? ~0U : REFRESHING | (use & RUNNING);
    for (unsigned others = *users; !(others & conflicts);) {
        if (atomic_compare_exchange_weak(users, &others, others + use))
            return true;
    }
    return fail(WK_ERROR_ARGUMENT, "another thread is using the plan; give each thread its own, "
                                   "from wk_plan_replicate");
}

void leave_plan(const wk_plan *plan, plan_use use)
{
    atomic_fetch_sub((_Atomic unsigned *)&plan->users, use);
}

void wk_plan_opts_init(wk_plan_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_plan_opts, opts, size, .num_threads = 0);
}

bool check_untraced(void)
{
    return !this_thread.tracer || fail(WK_ERROR_TRACE, "a plan cannot be traced; use its module");
}

/* ---- Making a plan ---- */

static void destroy_plan(void *self)
{
    wk_plan *plan = self;
    release(plan->runner);
    release(plan->source);
}

wk_plan *plan_around(plan_runner *runner, int input_count, int output_count)
{
    const plan_program *program = runner ? runner->program : NULL;
    size_t ports = runner ? (size_t)program->port_count : 0;
    size_t states = runner ? (size_t)program->state_count : 0;
    size_t lists = ports * (sizeof(void *) + sizeof(int)) + states * sizeof(wk_tensor *);
    wk_plan *plan = runner ? handle_new("wk_plan", sizeof *plan + lists, destroy_plan) : NULL;
    if (!plan)
        return NULL;
    plan->runner = retain(runner);
    plan->new_states = (const wk_tensor **)(plan + 1);
    plan->addresses = (void **)(plan->new_states + states);
    plan->open_ports = (int *)(plan->addresses + ports);
    for (int i = 0; i < program->port_count; i++) {
        int end = i < program->input_count ? input_count : program->input_count + output_count;
        if (i >= end || program->ports[i].state != NO_STATE)
            continue;
        plan->open_ports[plan->input_count + plan->output_count] = i;
        ++*(i < program->input_count ? &plan->input_count : &plan->output_count);
    }
    for (int i = 0; i < program->axis_count; i++)
        plan->sizes[i] = program->axes[i].example;
    return scope_adopt(plan);
}

void **plan_addresses(wk_plan *plan)
{
    return plan->addresses;
}

static wk_plan *new_plan(const plan_source *source, const plan_program *program)
{
    wk_plan *plan = program ? plan_around(runner_new(program, NULL), program->input_count,
                                          program->port_count - program->input_count)
                            : NULL;
    if (plan)
        plan->source = retain(source);
    return plan;
}

static wk_plan *plan_subject(trace_subject subject, const wk_module *module, wk_tensors inputs,
                             wk_plan_opts options)
{
    const plan_source *source = source_of(subject, module, inputs, options);
    return source ? new_plan(source, compile_source(source, subject.state)) : NULL;
}

wk_plan *wk_plan_module(wk_module *module, wk_tensors inputs, const wk_plan_opts *opts)
{
    API_CALL;
    wk_plan_opts options = READ_OPTS(wk_plan_opts, opts);
    if (!READY(module))
        return NULL;
    wk_scope *scope = wk_scope_open();
    trace_subject subject = subject_of_module(module, WK_TRACE_EVAL, options.allow_host_reads);
    return wk_scope_return(scope, plan_subject(subject, module, inputs, options));
}

wk_plan *wk_plan_function(wk_function function, void *user, wk_tensors inputs,
                          const wk_plan_opts *opts)
{
    API_CALL;
    wk_plan_opts options = READ_OPTS(wk_plan_opts, opts);
    if (!FUNCTION_PRESENT(function))
        return NULL;
    wk_scope *scope = wk_scope_open();
    trace_subject subject = {function, user, .allow_host_reads = options.allow_host_reads};
    return wk_scope_return(scope, plan_subject(subject, NULL, inputs, options));
}

wk_plan *wk_plan_replicate(const wk_plan *plan)
{
    API_CALL;
    if (!READY(plan) || !enter_plan(plan, READING))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_plan *replica = new_plan(plan->source, plan->runner->program);
    leave_plan(plan, READING);
    return wk_scope_return(scope, replica);
}

wk_status wk_plan_refresh(wk_plan *plan, wk_named_tensors weights)
{
    API_CALL;
    if (!READY(plan) || !check_untraced() || !check_weights_are_used(plan->source, weights) ||
        !enter_plan(plan, REFRESHING))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    plan_runner *runner = await_state_shapes(plan->runner)
                              ? runner_new(compile_source(plan->source, weights), NULL)
                              : NULL;
    for (int i = 0; runner && i < runner->program->state_count; i++)
        runner_set_state(runner, i, state_tensor(plan->runner, i));
    if (!failed()) {
        release(plan->runner);
        plan->runner = retain(runner);
    }
    leave_plan(plan, REFRESHING);
    wk_scope_close(scope);
    return wk_error();
}

/* ---- Describing ---- */

static wk_plan_buffers describe_buffers(const wk_plan *plan, int first, int count)
{
    if (!enter_plan(plan, READING))
        return (wk_plan_buffers){0};
    const plan_program *program = plan->runner->program;
    int unnamed = program->input_count - plan->source->trace->input_count;
    wk_plan_buffer *items = scope_allocate((size_t)count, sizeof *items);
    for (int i = 0; items && i < count; i++) {
        int index = plan->open_ports[first + i];
        const plan_port *port = &program->ports[index];
        const char *name =
            plan->source->signature.names[index < program->input_count ? index : index - unnamed];
        items[i] = (wk_plan_buffer){port->value->dtype, port->value->shape, port->size,
                                    scope_format("%s", name)};
    }
    leave_plan(plan, READING);
    return (wk_plan_buffers){items, items ? count : 0};
}

wk_plan_buffers wk_plan_inputs(const wk_plan *plan)
{
    API_CALL;
    return PRESENT(plan) ? describe_buffers(plan, 0, plan->input_count) : (wk_plan_buffers){0};
}

wk_plan_buffers wk_plan_outputs(const wk_plan *plan)
{
    API_CALL;
    return PRESENT(plan) ? describe_buffers(plan, plan->input_count, plan->output_count)
                         : (wk_plan_buffers){0};
}

wk_dims wk_plan_output_shape(wk_plan *plan, int index)
{
    API_CALL;
    if (!READY(plan) || !enter_plan(plan, RUNNING))
        return WK_NO_DIMS;
    wk_dims shape = WK_NO_DIMS;
    if (index < 0 || index >= plan->output_count)
        record_error(WK_ERROR_INDEX, "the plan has %d outputs, and none with the index %d",
                     plan->output_count, index);
    else if (plan->runner->progress < plan->runner->program->run_count)
        record_error(WK_ERROR_ARGUMENT, "the plan has not run yet, or its last run failed");
    else
        shape = shape_of(runner_port(plan->runner, plan->open_ports[plan->input_count + index]));
    leave_plan(plan, RUNNING);
    return shape;
}

size_t wk_plan_block_size(const wk_plan *plan)
{
    API_CALL;
    if (!PRESENT(plan) || !enter_plan(plan, READING))
        return 0;
    size_t size = plan->runner->program->block_size;
    leave_plan(plan, READING);
    return size;
}

const char *wk_plan_to_string(const wk_plan *plan)
{
    API_CALL;
    if (!PRESENT(plan) || !enter_plan(plan, READING))
        return NULL;
    const char *text = program_to_string(plan->runner->program);
    leave_plan(plan, READING);
    return text;
}
