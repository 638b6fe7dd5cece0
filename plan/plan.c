/* A plan keeps the graph as it was traced, so that new weights can go through the passes again, and
 * a runner of the program that the present weights gave. */
#include <string.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/plan.h>
#include <wick/runtime.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/object.h"
#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/write.h"
#include "libtensor/os/parallel.h"
#include "nn/names.h"
#include "nn/state_match.h"
#include "plan/runner.h"
#include "trace/passes/rewrite.h"
#include "trace/session.h"

/* What the plans that share a model have in common. It lies in the trace's arena. */
typedef struct plan_source {
    const wk_trace *trace;         /* with the constants that have no names */
    int input_count, output_count; /* without the state */
    int state_count;
    size_t state_size; /* of all its tensors, each aligned */
    char *first_state;
    wk_named_tensors read_weights; /* as they were when the model read values from them */
} plan_source;

struct wk_plan {
    const plan_source *source;
    plan_runner *runner;
    _Atomic unsigned users; /* the sum of the uses under way */

    /* The runner's spare memory holds the state twice. A run reads one and writes the other. */
    int current_state;
    void *ports[];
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

static size_t bytes_of(const trace_value *value)
{
    return (size_t)(dims_product(value->shape, 0, value->shape.count) * dtypes[value->dtype].size);
}

static bool matches(const trace_value *value, wk_dtype dtype, wk_dims shape)
{
    return value->dtype == dtype && dims_equal(value->shape, shape);
}

static bool check_tensor(const wk_tensor *x, const trace_value *value, const char *role)
{
    return matches(value, x->dtype, shape_of(x)) ||
           fail(x->dtype == value->dtype ? WK_ERROR_SHAPE : WK_ERROR_DTYPE,
                "%s is %s%s, the plan expects %s%s", role ? role : "a tensor",
                wk_dtype_name(x->dtype), SHAPE_TEXT(x), wk_dtype_name(value->dtype),
                DIMS_TEXT(value->shape));
}

/* ---- Making a plan ---- */

static bool check_state(const wk_trace *trace, int count)
{
    int output_count = (int)trace->outputs.count;
    if (count < 0 || count > trace->input_count || count > output_count)
        return fail(
            WK_ERROR_ARGUMENT,
            "state_count = %d does not suit %d inputs and %d outputs: the examples must end "
            "with the first states, and the model must return the next ones",
            count, trace->input_count, output_count);
    for (int back = count; back > 0; back--) {
        const trace_value *input = trace->values.items[trace->input_count - back];
        const trace_value *output = trace->outputs.items[output_count - back];
        if (!matches(input, output->dtype, output->shape))
            return fail(
                WK_ERROR_SHAPE, "output %d is %s%s, so it cannot feed input %d, which is %s%s",
                output_count - back, wk_dtype_name(output->dtype), DIMS_TEXT(output->shape),
                trace->input_count - back, wk_dtype_name(input->dtype), DIMS_TEXT(input->shape));
    }
    return true;
}

static void keep_first_state(plan_source *source, wk_tensors examples)
{
    const wk_trace *trace = source->trace;
    for (int i = source->input_count; i < trace->input_count; i++)
        source->state_size += align_size(bytes_of(trace->values.items[i]));
    char *at = source->first_state = arena_allocate(trace->memory, source->state_size, 1);
    for (int i = source->input_count; at && i < trace->input_count; i++) {
        wk_tensor state = dense_tensor_over(at, examples.items[i]->dtype, examples.items[i]);
        copy_elements(&state, examples.items[i]);
        at += align_size(bytes_of(trace->values.items[i]));
    }
}

static bool check_fixed_sizes(const wk_trace *trace)
{
    for (size_t i = 0; i < trace->nodes.count; i++) {
        if (!node_has_fixed_sizes(trace->nodes.items[i]))
            return fail(WK_ERROR_TRACE,
                        "the shape of the result of %s depends on the inputs' values, and a plan "
                        "needs fixed shapes",
                        node_description(trace->nodes.items[i]));
    }
    return true;
}

static wk_named_tensors copy_read_weights(arena *memory, const wk_trace *traced)
{
    size_t count = traced->read_weights.count;
    wk_named_tensor *copies = arena_allocate(memory, count, sizeof *copies);
    for (size_t i = 0; copies && i < count; i++) {
        const trace_value *weight = traced->read_weights.items[i];
        copies[i] = (wk_named_tensor){arena_format(memory, "%s", weight->name),
                                      arena_retain(memory, tensor_snapshot(weight->constant))};
    }
    return (wk_named_tensors){copies, (int64_t)count};
}

static const plan_source *source_of(const wk_trace *traced, wk_tensors examples, int state_count)
{
    wk_trace *trace = traced && check_fixed_sizes(traced) && check_state(traced, state_count)
                          ? trace_copy_structure(traced)
                          : NULL;
    plan_source *source = trace ? arena_allocate(trace->memory, 1, sizeof *source) : NULL;
    if (!source)
        return NULL;
    for (size_t i = 0; i < trace->values.count && !failed(); i++) {
        const trace_value *value = traced->values.items[i];
        if (value->constant && !value->name)
            trace->values.items[i]->constant =
                arena_retain(trace->memory, tensor_snapshot(value->constant));
    }
    *source = (plan_source){trace, trace->input_count - state_count,
                            (int)trace->outputs.count - state_count, .state_count = state_count,
                            .read_weights = copy_read_weights(trace->memory, traced)};
    if (!failed())
        keep_first_state(source, examples);
    return failed() ? NULL : source;
}

static wk_tensor *find_tensor(const map *weights, const char *name)
{
    const wk_named_tensor *found = names_find(weights, name);
    return found ? found->tensor : NULL;
}

static wk_tensor *find_weight(const map *weights, const trace_value *value)
{
    const wk_tensor *weight = find_tensor(weights, value->name);
    if (!weight)
        return fail_null(WK_ERROR_ARGUMENT, "the weights lack \"%s\"", value->name);
    return check_tensor(weight, value, scope_format("\"%s\"", value->name)) ? tensor_alias(weight)
                                                                            : NULL;
}

/* A plan of a function knows no tensor by name, so it would ignore them all. */
static bool check_weights_are_used(const wk_trace *trace, wk_named_tensors weights)
{
    for (size_t i = 0; i < trace->values.count; i++) {
        if (trace->values.items[i]->name)
            return true;
    }
    return weights.count == 0 ||
           fail(WK_ERROR_ARGUMENT,
                "the plan has no named weights; only a module's plan can be refreshed");
}

/* What the model did with such values is frozen into the graph. */
static bool check_read_weights(const plan_source *source, const map *weights)
{
    for (int64_t i = 0; i < source->read_weights.count; i++) {
        wk_named_tensor old = source->read_weights.items[i];
        const wk_tensor *now = find_tensor(weights, old.name);
        if (now && !tensors_identical(now, old.tensor))
            return fail(WK_ERROR_TRACE,
                        "\"%s\" has changed, and the model read numbers or sizes from it on the "
                        "host; make a new plan",
                        old.name);
    }
    return true;
}

static plan_program *compile(const plan_source *source, wk_named_tensors weights, int threads)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    map index = {0};
    wk_trace *trace = state_index(weights, &index) && check_read_weights(source, &index)
                          ? trace_copy_structure(source->trace)
                          : NULL;
    for (size_t i = 0; trace && i < trace->values.count && !failed(); i++) {
        const trace_value *value = source->trace->values.items[i];
        trace->values.items[i]->constant =
            value->name ? find_weight(&index, value) : value->constant;
    }
    map_free(&index);
    bool fused =
        trace && !failed() && trace_fuse_for_inference(trace) && trace_fuse_elementwise(trace);
    return wk_scope_return(scope, fused ? program_of_trace(trace, threads) : NULL);
}

static char *state_memory(const wk_plan *plan, int which)
{
    return plan->runner->spare + (size_t)which * plan->source->state_size;
}

static void destroy_plan(void *self)
{
    wk_plan *plan = self;
    release(plan->runner);
    release(plan->source->trace);
}

static wk_plan *new_plan(const plan_source *source, const plan_program *program)
{
    size_t ports = (size_t)source->trace->input_count + source->trace->outputs.count;
    plan_runner *runner = runner_new(program, 2 * source->state_size);
    wk_plan *plan =
        runner ? handle_new("wk_plan", sizeof *plan + ports * sizeof *plan->ports, destroy_plan)
               : NULL;
    if (!plan)
        return NULL;
    retain(source->trace);
    plan->source = source;
    plan->runner = retain(runner);
    wk_plan_reset(plan);
    return scope_adopt(plan);
}

static wk_plan *plan_subject(trace_subject *subject, wk_tensors inputs, wk_plan_opts options)
{
    if (options.num_threads < 0 || options.num_threads > MAX_THREADS)
        return fail_null(WK_ERROR_ARGUMENT, "%d threads are outside the limits of 0 and %d",
                         options.num_threads, MAX_THREADS);
    wk_set_grad_enabled(false);
    subject->is_for_plan = true;
    const plan_source *source =
        source_of(trace_subject_on(subject, inputs), inputs, options.state_count);
    int threads = options.num_threads ? options.num_threads : wk_num_threads();
    return source ? new_plan(source, compile(source, subject->state, threads)) : NULL;
}

wk_plan *wk_plan_module(wk_module *module, wk_tensors inputs, const wk_plan_opts *opts)
{
    API_CALL;
    wk_plan_opts options = READ_OPTS(wk_plan_opts, opts);
    if (!READY(module))
        return NULL;
    wk_scope *scope = wk_scope_open();
    trace_subject subject = subject_of_module(module, WK_TRACE_EVAL, options.allow_host_reads);
    return wk_scope_return(scope, plan_subject(&subject, inputs, options));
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
    return wk_scope_return(scope, plan_subject(&subject, inputs, options));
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

static bool check_untraced(void)
{
    return !this_thread.tracer || fail(WK_ERROR_TRACE, "a plan cannot be traced; use its module");
}

wk_status wk_plan_refresh(wk_plan *plan, wk_named_tensors weights)
{
    API_CALL;
    if (!READY(plan) || !check_untraced() ||
        !check_weights_are_used(plan->source->trace, weights) || !enter(plan, REFRESHING))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    size_t states_size = 2 * plan->source->state_size;
    plan_runner *runner =
        runner_new(compile(plan->source, weights, plan->runner->program->threads), states_size);
    if (runner) {
        memcpy(runner->spare, plan->runner->spare, states_size);
        release(plan->runner);
        plan->runner = retain(runner);
    }
    leave(plan, REFRESHING);
    wk_scope_close(scope);
    return wk_error();
}

/* ---- Running ---- */

wk_status wk_plan_reset(wk_plan *plan)
{
    API_CALL;
    if (!READY(plan) || !enter(plan, RUNNING))
        return wk_error();
    if (plan->source->first_state)
        memcpy(state_memory(plan, plan->current_state), plan->source->first_state,
               plan->source->state_size);
    leave(plan, RUNNING);
    return WK_OK;
}

static void set_ports(wk_plan *plan, void **ports, void *const *buffers, trace_value *const *values,
                      int count, const char *role)
{
    for (int i = 0; i < count; i++) {
        ports[i] = buffers ? buffers[i] : NULL;
        if (!ports[i] && bytes_of(values[i]) == 0)
            ports[i] = plan->runner->spare;
        else if (!ports[i] || (uintptr_t)ports[i] % (uintptr_t)dtypes[values[i]->dtype].size != 0)
            record_error(WK_ERROR_ARGUMENT, "the buffer of %s %d is %s", role, i,
                         ports[i] ? "not aligned for its dtype" : "NULL");
    }
}

static const trace_value *value_of_port(const wk_trace *trace, int port)
{
    return port < trace->input_count ? trace->values.items[port]
                                     : trace->outputs.items[port - trace->input_count];
}

static void check_outputs_apart(const wk_plan *plan)
{
    const wk_trace *trace = plan->source->trace;
    for (int i = 0; i < plan->source->output_count; i++) {
        uintptr_t begin = (uintptr_t)plan->ports[trace->input_count + i],
                  end = begin + bytes_of(trace->outputs.items[i]);
        for (int port = 0; port < trace->input_count + i && begin < end; port++) {
            uintptr_t other = (uintptr_t)plan->ports[port];
            size_t size = other < end ? bytes_of(value_of_port(trace, port)) : 0;
            if (size > 0 && begin < other + size)
                record_error(WK_ERROR_ARGUMENT, "the buffer of output %d overlaps another", i);
        }
    }
}

wk_status wk_plan_run(wk_plan *plan, const void *const *inputs, void *const *outputs)
{
    API_CALL;
    if (!READY(plan) || !enter(plan, RUNNING))
        return wk_error();
    const plan_source *source = plan->source;
    const wk_trace *trace = source->trace;
    void **input_ports = plan->ports, **output_ports = plan->ports + trace->input_count;
    set_ports(plan, input_ports, (void *const *)inputs, trace->values.items, source->input_count,
              "input");
    set_ports(plan, output_ports, outputs, trace->outputs.items, source->output_count, "output");
    size_t offset = 0;
    for (int i = 0; i < source->state_count; i++) {
        input_ports[source->input_count + i] = state_memory(plan, plan->current_state) + offset;
        output_ports[source->output_count + i] = state_memory(plan, !plan->current_state) + offset;
        offset += align_size(bytes_of(trace->values.items[source->input_count + i]));
    }
    check_outputs_apart(plan);
    if (!failed())
        runner_run(plan->runner, plan->ports);
    if (!failed())
        plan->current_state = !plan->current_state;
    leave(plan, RUNNING);
    return wk_error();
}

wk_tensors wk_plan_forward(wk_plan *plan, wk_tensors inputs)
{
    API_CALL;
    if (!READY(plan) || !check_untraced() || !check_tensor_list(inputs, "input", false))
        return (wk_tensors){0};
    const plan_source *source = plan->source;
    if (inputs.count != source->input_count) {
        record_error(WK_ERROR_ARGUMENT, "the plan takes %d inputs, not %" PRId64,
                     source->input_count, inputs.count);
        return (wk_tensors){0};
    }
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    void **buffers =
        scope_allocate((size_t)source->input_count + (size_t)source->output_count, sizeof(void *));
    wk_tensor **outputs = scope_allocate((size_t)source->output_count, sizeof(wk_tensor *));
    for (int i = 0; i < source->input_count && !failed(); i++) {
        bool fits = check_tensor(inputs.items[i], source->trace->values.items[i],
                                 scope_format("input %d", i));
        const wk_tensor *dense = fits ? wk_contiguous(inputs.items[i]) : NULL;
        buffers[i] = dense ? dense->data : NULL;
    }
    for (int i = 0; i < source->output_count && !failed(); i++) {
        outputs[i] = tensor_new(source->trace->outputs.items[i]->dtype,
                                source->trace->outputs.items[i]->shape);
        buffers[source->input_count + i] = outputs[i] ? outputs[i]->data : NULL;
    }
    if (!failed())
        wk_plan_run(plan, (const void *const *)buffers, buffers + source->input_count);
    return wk_scope_return_tensors(scope, (wk_tensors){outputs, source->output_count});
}

/* ---- Describing ---- */

static wk_plan_buffers describe_buffers(trace_value *const *values, int count)
{
    wk_plan_buffer *items = scope_allocate((size_t)count, sizeof *items);
    for (int i = 0; items && i < count; i++)
        items[i] = (wk_plan_buffer){values[i]->dtype, values[i]->shape, bytes_of(values[i])};
    return (wk_plan_buffers){items, items ? count : 0};
}

wk_plan_buffers wk_plan_inputs(const wk_plan *plan)
{
    API_CALL;
    return PRESENT(plan)
               ? describe_buffers(plan->source->trace->values.items, plan->source->input_count)
               : (wk_plan_buffers){0};
}

wk_plan_buffers wk_plan_outputs(const wk_plan *plan)
{
    API_CALL;
    return PRESENT(plan)
               ? describe_buffers(plan->source->trace->outputs.items, plan->source->output_count)
               : (wk_plan_buffers){0};
}

size_t wk_plan_block_size(const wk_plan *plan)
{
    API_CALL;
    if (!PRESENT(plan) || !enter(plan, READING))
        return 0;
    size_t size = plan->runner->program->block_size + 2 * plan->source->state_size;
    leave(plan, READING);
    return size;
}

static void append_operands(text_builder *text, const plan_operand *operands, int count)
{
    const char *separator = "";
    for (int i = 0; i < count; i++) {
        const wk_tensor *x = &operands[i].layout;
        if (!operands[i].region)
            continue;
        text_append(text, "%s%s%s", separator, wk_dtype_name(x->dtype), SHAPE_TEXT(x));
        separator = ", ";
    }
}

const char *wk_plan_to_string(const wk_plan *plan)
{
    API_CALL;
    if (!PRESENT(plan) || !enter(plan, READING))
        return NULL;
    const plan_program *program = plan->runner->program;
    text_builder text = {0};
    for (size_t i = 0; i < program->steps.count; i++) {
        const plan_step *step = &program->steps.items[i];
        text_append(&text, "%s%s(", i > 0 ? "\n" : "", step->call.op->name);
        append_operands(&text, step->operands, step->call.input_count);
        text_append(&text, ") -> ");
        append_operands(&text, step->operands + step->call.input_count, step->call.output_count);
        text_append_masked(&text, "%s%s", *step->module_path ? "  in " : "", step->module_path);
    }
    leave(plan, READING);
    return text_finish(&text);
}
