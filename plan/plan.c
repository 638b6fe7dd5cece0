/* The public face of an inference plan: its source, and a runner of the program that the present
 * weights gave. */
#include <string.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/plan.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/object.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/observer.h"
#include "plan/embedded.h"
#include "plan/fit.h"
#include "plan/plan_source.h"
#include "trace/session.h"

struct wk_plan {
    const plan_source *source;
    plan_runner *runner;
    _Atomic unsigned users;  /* the sum of the uses under way */
    int64_t sizes[MAX_AXES]; /* of the axes, for wk_plan_run */

    /* The ports that the caller sees, which are those of no state: the inputs, then the outputs. */
    int input_count, output_count;
    int *open_ports;
    void **addresses; /* by port */
};

/* Any number of threads may read a plan while one runs it. A refresh needs it alone. */
typedef enum plan_use {
    RUNNING = 1,
    REFRESHING = 2,
    READING = 4
} plan_use;

static bool enter(const wk_plan *plan, plan_use use)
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

static void leave(const wk_plan *plan, plan_use use)
{
    atomic_fetch_sub((_Atomic unsigned *)&plan->users, use);
}

void wk_plan_opts_init(wk_plan_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_plan_opts, opts, size, .num_threads = 0);
}

static const plan_port *open_port(const wk_plan *plan, int index)
{
    return &plan->runner->program->ports[plan->open_ports[index]];
}

static bool check_untraced(void)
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
    wk_plan *plan =
        runner ? handle_new("wk_plan", sizeof *plan + ports * (sizeof(void *) + sizeof(int)),
                            destroy_plan)
               : NULL;
    if (!plan)
        return NULL;
    plan->runner = retain(runner);
    plan->addresses = (void **)(plan + 1);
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
    if (!READY(plan) || !enter(plan, READING))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_plan *replica = new_plan(plan->source, plan->runner->program);
    leave(plan, READING);
    return wk_scope_return(scope, replica);
}

static const wk_tensor *state_tensor(const plan_runner *runner, int state)
{
    return runner_port(runner, runner->program->states[state].input);
}

wk_status wk_plan_refresh(wk_plan *plan, wk_named_tensors weights)
{
    API_CALL;
    if (!READY(plan) || !check_untraced() || !check_weights_are_used(plan->source, weights) ||
        !enter(plan, REFRESHING))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    plan_runner *runner = runner_new(compile_source(plan->source, weights), NULL);
    for (int i = 0; runner && i < runner->program->state_count; i++)
        runner_set_state(runner, i, state_tensor(plan->runner, i));
    if (runner) {
        release(plan->runner);
        plan->runner = retain(runner);
    }
    leave(plan, REFRESHING);
    wk_scope_close(scope);
    return wk_error();
}

/* ---- State ---- */

wk_status wk_plan_reset(wk_plan *plan)
{
    API_CALL;
    if (!READY(plan) || !enter(plan, RUNNING))
        return wk_error();
    runner_reset(plan->runner);
    leave(plan, RUNNING);
    return WK_OK;
}

static const char *state_name(const plan_program *program, int state)
{
    return program->ports[program->states[state].input].name;
}

wk_named_tensors wk_plan_state(wk_plan *plan)
{
    API_CALL;
    if (!READY(plan) || !check_untraced() || !enter(plan, RUNNING))
        return (wk_named_tensors){0};
    const plan_program *program = plan->runner->program;
    wk_named_tensor *items = scope_allocate((size_t)program->state_count, sizeof *items);
    for (int i = 0; i < program->state_count && !failed(); i++) {
        const wk_tensor *state = state_tensor(plan->runner, i);
        items[i] = (wk_named_tensor){scope_format("%s", state_name(program, i)),
                                     tensor_new(state->dtype, shape_of(state))};
        if (items[i].tensor)
            copy_elements(items[i].tensor, state);
    }
    wk_named_tensors copies = {items, program->state_count};
    leave(plan, RUNNING);
    return failed() ? (wk_named_tensors){0} : copies;
}

/* The state that an item is for and fits, or NO_STATE with an error. */
static int find_state(const plan_program *program, wk_named_tensor item)
{
    if (!PRESENT(item.name, item.tensor) || !begin_host_read(item.tensor))
        return NO_STATE;
    for (int i = 0; i < program->state_count; i++) {
        if (strcmp(state_name(program, i), item.name) == 0)
            return check_fits_port(program, program->states[i].input, item.tensor->dtype,
                                   shape_of(item.tensor))
                       ? i
                       : NO_STATE;
    }
    record_error(WK_ERROR_ARGUMENT,
                 "the plan has no state \"%s\"; wk_plan_state lists those that it has", item.name);
    return NO_STATE;
}

wk_status wk_plan_set_state(wk_plan *plan, wk_named_tensors state)
{
    API_CALL;
    if (state.count < 0 || (state.count > 0 && !state.items))
        record_error(WK_ERROR_ARGUMENT, "the list of %" PRId64 " tensors has no items",
                     state.count);
    if (!READY(plan) || !check_untraced() || !enter(plan, RUNNING))
        return wk_error();
    const plan_program *program = plan->runner->program;
    for (int64_t i = 0; state.items && i < state.count && !failed(); i++)
        find_state(program, state.items[i]);
    for (int64_t i = 0; state.items && i < state.count && !failed(); i++)
        runner_set_state(plan->runner, find_state(program, state.items[i]), state.items[i].tensor);
    leave(plan, RUNNING);
    return wk_error();
}

/* ---- Running ---- */

static bool is_axis_of_buffer(const wk_plan *plan, int axis)
{
    for (int i = 0; i < plan->input_count; i++) {
        const plan_port *port = open_port(plan, i);
        for (int d = 0; d < port->example.count; d++) {
            if (port->axes[d] == axis)
                return true;
        }
    }
    return false;
}

static bool set_size(wk_plan *plan, const char *name, int64_t size)
{
    const plan_program *program = plan->runner->program;
    for (int i = 0; i < program->axis_count; i++) {
        if (strcmp(program->axes[i].name, name) != 0)
            continue;
        if (!is_axis_of_buffer(plan, i))
            return fail(WK_ERROR_ARGUMENT,
                        "only the state has the axis \"%s\"; change it with wk_plan_set_state or "
                        "wk_plan_reset",
                        name);
        if (check_within_bounds(&program->axes[i], size, NULL))
            plan->sizes[i] = size;
        return !failed();
    }
    return fail_for_axis(name, program->axes, program->axis_count);
}

wk_status wk_plan_set_size(wk_plan *plan, const char *axis, int64_t size)
{
    API_CALL;
    if (!READY(plan, axis) || !enter(plan, RUNNING))
        return wk_error();
    set_size(plan, axis, size);
    leave(plan, RUNNING);
    return wk_error();
}

static void set_addresses(wk_plan *plan, int first, int count, void *const *buffers,
                          const char *role)
{
    for (int i = 0; i < count; i++) {
        const plan_port *port = open_port(plan, first + i);
        void *address = buffers ? buffers[i] : NULL;
        bool is_empty = first + i < plan->input_count
                            ? runner_tensor(plan->runner, port->value)->numel == 0
                            : port->size == 0;
        if (!address && is_empty)
            address = plan->runner->block;
        else if (!address || (uintptr_t)address % (uintptr_t)dtypes[port->value->dtype].size != 0)
            record_error(WK_ERROR_ARGUMENT, "the buffer of %s %d is %s", role, i,
                         address ? "not aligned for its dtype" : "NULL");
        plan->addresses[plan->open_ports[first + i]] = address;
    }
}

/* Before a run, an output whose size varies counts as empty. */
static size_t used_bytes(const wk_plan *plan, int index, bool has_run)
{
    const plan_port *port = open_port(plan, index);
    if (index < plan->input_count || has_run)
        return dense_bytes(runner_tensor(plan->runner, port->value));
    return port->value->dynamic_dims ? 0 : port->size;
}

static bool check_outputs_apart(const wk_plan *plan, bool has_run)
{
    for (int i = plan->input_count; i < plan->input_count + plan->output_count; i++) {
        uintptr_t begin = (uintptr_t)plan->addresses[plan->open_ports[i]];
        uintptr_t end = begin + used_bytes(plan, i, has_run);
        for (int j = 0; j < i && begin < end; j++) {
            uintptr_t other = (uintptr_t)plan->addresses[plan->open_ports[j]];
            size_t size = other < end ? used_bytes(plan, j, has_run) : 0;
            if (size > 0 && begin < other + size)
                return fail(WK_ERROR_ARGUMENT, "the buffer of output %d overlaps another",
                            i - plan->input_count);
        }
    }
    return true;
}

/* The runner's inputs have their shapes. If this is true, runner_finish must follow. */
static bool start_run(wk_plan *plan, const void *const *inputs, void *const *outputs)
{
    const plan_program *program = plan->runner->program;
    set_addresses(plan, 0, plan->input_count, (void *const *)inputs, "input");
    set_addresses(plan, plan->input_count, plan->output_count, outputs, "output");
    if (failed() || !check_outputs_apart(plan, false))
        return false;
    runner_run(plan->runner, plan->addresses);
    if (!failed() && (program->axis_count > 0 || program->follows_data))
        check_outputs_apart(plan, true);
    return true;
}

wk_status wk_plan_run(wk_plan *plan, const void *const *inputs, void *const *outputs)
{
    API_CALL;
    if (!READY(plan) || !enter(plan, RUNNING))
        return wk_error();
    for (int i = 0; i < plan->input_count; i++) {
        if (open_port(plan, i)->value->varies)
            runner_resize(plan->runner, plan->open_ports[i],
                          shape_at(open_port(plan, i), plan->sizes));
    }
    if (start_run(plan, inputs, outputs))
        runner_finish(plan->runner);
    leave(plan, RUNNING);
    return wk_error();
}

/* A result is computed in room for the largest, which it should not keep. */
static wk_tensor *trimmed(wk_tensor *room, const wk_tensor *result)
{
    if (!room)
        return NULL;
    bool fills_room = result->numel == room->numel;
    wk_tensor *x = tensor_describe(result->dtype, result->sizes, result->rank);
    if (x && fills_room)
        tensor_attach(x, room->storage, 0, x->strides);
    else if (x && tensor_allocate(x, false))
        memcpy(x->data, room->data, dense_bytes(x));
    return x;
}

static wk_tensors forward(wk_plan *plan, wk_tensors inputs)
{
    void **buffers =
        scope_allocate((size_t)plan->input_count + (size_t)plan->output_count, sizeof(void *));
    wk_tensor **outputs = scope_allocate((size_t)plan->output_count, sizeof(wk_tensor *));
    for (int i = 0; i < plan->input_count && !failed(); i++) {
        wk_tensor *x = inputs.items[i];
        bool fits =
            check_fits_port(plan->runner->program, plan->open_ports[i], x->dtype, shape_of(x));
        const wk_tensor *dense = fits ? wk_contiguous(x) : NULL;
        buffers[i] = dense ? dense->data : NULL;
        if (dense)
            runner_resize(plan->runner, plan->open_ports[i], shape_of(x));
    }
    for (int i = 0; i < plan->output_count && !failed(); i++) {
        const plan_port *port = open_port(plan, plan->input_count + i);
        wk_dtype dtype = port->value->dtype;
        outputs[i] = tensor_new(dtype, WK_DIMS((int64_t)port->size / dtypes[dtype].size));
        buffers[plan->input_count + i] = outputs[i] ? outputs[i]->data : NULL;
    }
    if (failed() || !start_run(plan, (const void *const *)buffers, buffers + plan->input_count))
        return (wk_tensors){0};
    for (int i = 0; i < plan->output_count && !failed(); i++)
        outputs[i] =
            trimmed(outputs[i], runner_port(plan->runner, plan->open_ports[plan->input_count + i]));
    runner_finish(plan->runner);
    return (wk_tensors){outputs, plan->output_count};
}

wk_tensors wk_plan_forward(wk_plan *plan, wk_tensors inputs)
{
    API_CALL;
    if (!READY(plan) || !check_untraced() || !check_tensor_list(inputs, "input", false))
        return (wk_tensors){0};
    if (inputs.count != plan->input_count)
        record_error(WK_ERROR_ARGUMENT, "the plan takes %d inputs, not %" PRId64, plan->input_count,
                     inputs.count);
    if (failed() || !enter(plan, RUNNING))
        return (wk_tensors){0};
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_tensors outputs = forward(plan, inputs);
    leave(plan, RUNNING);
    return wk_scope_return_tensors(scope, failed() ? (wk_tensors){0} : outputs);
}

/* ---- Describing ---- */

static wk_plan_buffers describe_buffers(const wk_plan *plan, int first, int count)
{
    if (!enter(plan, READING))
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
    leave(plan, READING);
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
    if (!READY(plan) || !enter(plan, RUNNING))
        return WK_NO_DIMS;
    wk_dims shape = WK_NO_DIMS;
    if (index < 0 || index >= plan->output_count)
        record_error(WK_ERROR_INDEX, "the plan has %d outputs, and none with the index %d",
                     plan->output_count, index);
    else if (plan->runner->progress < plan->runner->program->run_count)
        record_error(WK_ERROR_ARGUMENT, "the plan has not run yet, or its last run failed");
    else
        shape = shape_of(runner_port(plan->runner, plan->open_ports[plan->input_count + index]));
    leave(plan, RUNNING);
    return shape;
}

size_t wk_plan_block_size(const wk_plan *plan)
{
    API_CALL;
    if (!PRESENT(plan) || !enter(plan, READING))
        return 0;
    size_t size = plan->runner->program->block_size;
    leave(plan, READING);
    return size;
}

const char *wk_plan_to_string(const wk_plan *plan)
{
    API_CALL;
    if (!PRESENT(plan) || !enter(plan, READING))
        return NULL;
    const char *text = program_to_string(plan->runner->program);
    leave(plan, READING);
    return text;
}
