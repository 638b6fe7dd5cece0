/* A training plan is a plan of the loss and its gradients, whose further ports are the model's own
 * tensors and the places in its block. */
#include <wick/autograd.h>
#include <wick/device.h>
#include <wick/runtime.h>
#include <wick/training_plan.h>

#include "libtensor/base/callback.h"
#include "libtensor/base/options.h"
#include "libtensor/dispatch/transfer.h"
#include "libtensor/ops/creation.h"
#include "libtensor/tensor/generator.h"
#include "plan/embedded.h"
#include "plan/signature.h"
#include "plan/training_places.h"
#include "plan/training_watch.h"
#include "trace/passes/rewrite.h"

enum {
    LARGEST_FOLDED = 1 << 12 /* elements: a constant lies outside the block */
};

struct wk_training_plan {
    arena *memory; /* retains the handles below */
    wk_optimizer *optimizer;
    struct wk_grad_scaler *scaler;
    wk_tensor *scale; /* the gradient of the loss, if there is a scaler */
    training_watch *watch;
    training_places *places;
    const plan_program *program;
    int batch_count, result_count;
    const wk_tensor **layouts; /* by port; NULL for the caller's */
    const wk_tensor *
        *visitors; /* by port: tensors from outside that are not on the plan's device */
    plan_runner *runner;
    wk_plan *passes;
    _Atomic bool is_running;
};

void wk_training_plan_opts_init(wk_training_plan_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_training_plan_opts, opts, size, .accumulates = false);
}

/* ---- Making a plan ---- */

static void destroy_plan(void *self)
{
    release(((wk_training_plan *)self)->memory);
}

static wk_training_plan *empty_plan(wk_optimizer *optimizer)
{
    wk_training_plan *plan = wk_handle_new_of("wk_training_plan", sizeof *plan, destroy_plan);
    arena *memory = plan ? plan->memory = retain(arena_new()) : NULL;
    if (!memory)
        return NULL;
    plan->optimizer = arena_retain(memory, optimizer);
    plan->scaler = arena_retain(memory, optimizer_scaler(optimizer));
    if (plan->scaler)
        plan->scale = arena_retain(memory, typed_scalar(1, WK_FLOAT32));
    return failed() ? NULL : plan;
}

static void find_layouts(wk_training_plan *plan, const wk_trace *graph)
{
    const training_trace *step = graph->training;
    size_t count = (size_t)graph->input_count + graph->outputs.count;
    plan->layouts = arena_allocate(plan->memory, count, sizeof(wk_tensor *));
    plan->visitors = arena_allocate(plan->memory, count, sizeof(wk_tensor *));
    for (size_t i = 0; !failed() && i < step->outside.count; i++) {
        outside_tensor used = step->outside.items[i];
        if (used.is_input)
            (used.tensor->device == graph->device ? plan->layouts
                                                  : plan->visitors)[used.value->index] =
                used.tensor;
    }
    size_t first = (size_t)graph->input_count + (size_t)step->result_count;
    for (size_t port = first; plan->layouts && port < count; port++)
        plan->layouts[port] = places_layout(plan->places, port - first);
}

static plan_program *program_of_step(wk_training_plan *plan, wk_trace *graph,
                                     const plan_signature *signature, int64_t data_bound)
{
    static rewrite_rule *const simplify[] = {cut_off_constant, NULL};
    find_layouts(plan, graph);
    const char **names = scope_allocate((size_t)graph->input_count, sizeof *names);
    for (int i = 0; names && i < plan->batch_count; i++)
        names[i] = signature->names[i];
    wk_set_grad_enabled(false);
    if (failed() || !trace_fetch_constants(graph) ||
        !trace_fold_constants(graph, LARGEST_FOLDED, NULL) || !trace_rewrite(graph, simplify) ||
        !trace_fuse_for_training(graph))
        return NULL;
    return program_of_trace(graph, &(program_request){wk_num_threads(), &signature->axes,
                                                      data_bound, names, .layouts = plan->layouts});
}

/* All of a plan but its block. It changes nothing outside itself. */
static wk_training_plan *compile(wk_function loss, void *user, wk_tensors batch,
                                 wk_optimizer *optimizer, const wk_training_plan_opts *options)
{
    if (!READY(optimizer) || !FUNCTION_PRESENT(loss) || !check_tensor_list(batch, "input", false) ||
        !check_data_bound(options->max_data_size))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_training_plan *plan = empty_plan(optimizer);
    plan_signature signature = {0};
    if (!plan ||
        !read_input_signature(plan->memory, &signature, batch, options->inputs, NULL, NULL))
        return wk_scope_return(scope, NULL);
    trace_subject subject = {loss, user, .axes = signature.axes.count > 0 ? &signature.axes : NULL};
    wk_trace *graph = trace_training(subject, batch, plan->scale);
    if (!graph)
        return wk_scope_return(scope, NULL);
    plan->batch_count = (int)batch.count;
    plan->result_count = graph->training->result_count;
    plan->watch = arena_retain(plan->memory, watch_new(graph->training));
    plan->places = arena_retain(plan->memory, places_new(graph, optimizer, options->accumulates));
    if (!failed())
        plan->program = arena_retain(
            plan->memory, program_of_step(plan, graph, &signature, options->max_data_size));
    return wk_scope_return(scope, failed() ? NULL : plan);
}

/* It has room to be aligned. */
static size_t block_size_of(const wk_training_plan *plan)
{
    return DATA_ALIGNMENT + align_size(plan->program->block_size) + places_size(plan->places);
}

static storage *block_for(const wk_training_plan *plan, const wk_training_plan_opts *options)
{
    size_t size = block_size_of(plan);
    wk_device device = plan->program->device;
    if (!options->block)
        return scope_adopt(storage_new_on(device, size - DATA_ALIGNMENT));
    if (device)
        return fail_null(
            WK_ERROR_DEVICE,
            "the model is on %s, which cannot compute in the host's memory; leave `block` NULL",
            wk_device_name(device));
    if (options->block_size < size)
        return fail_null(WK_ERROR_MEMORY,
                         "the block has %zu bytes, and the plan needs %zu; take the size from "
                         "wk_training_plan_measure, or use a smaller batch",
                         options->block_size, size);
    return scope_adopt(
        storage_wrap(align_pointer(options->block), size - DATA_ALIGNMENT, NULL, NULL));
}

static bool bind(wk_training_plan *plan, const wk_training_plan_opts *options)
{
    wk_empty_cache(); /* no step has a use for what tracing, and making the model, left there */
    storage *block = arena_retain(plan->memory, block_for(plan, options));
    if (!block ||
        !places_bind(plan->places, block, align_size(plan->program->block_size), options->block))
        return false;
    plan->runner = runner_new(plan->program, block->data);
    plan->passes = arena_retain(plan->memory,
                                plan_around(plan->runner, plan->batch_count, plan->result_count));
    if (!plan->passes)
        return false;
    for (int port = plan->batch_count; port < plan->program->input_count; port++)
        plan_addresses(plan->passes)[port] = plan->layouts[port] ? plan->layouts[port]->data : NULL;
    return true;
}

wk_training_plan *wk_training_plan_new(wk_function loss, void *user, wk_tensors batch,
                                       wk_optimizer *optimizer, const wk_training_plan_opts *opts)
{
    API_CALL;
    wk_training_plan_opts options = READ_OPTS(wk_training_plan_opts, opts);
    wk_scope *scope = wk_scope_open();
    wk_training_plan *plan = compile(loss, user, batch, optimizer, &options);
    plan = wk_scope_return(scope, plan && bind(plan, &options) ? plan : NULL);
    if (plan)
        places_take_state(plan->places);
    return plan;
}

size_t wk_training_plan_measure(wk_function loss, void *user, wk_tensors batch,
                                wk_optimizer *optimizer, const wk_training_plan_opts *opts)
{
    API_CALL;
    wk_training_plan_opts options = READ_OPTS(wk_training_plan_opts, opts);
    wk_scope *scope = wk_scope_open();
    const wk_training_plan *plan = compile(loss, user, batch, optimizer, &options);
    size_t size = plan ? block_size_of(plan) : 0;
    wk_scope_close(scope);
    return size;
}

/* ---- Running ---- */

/* A batch as buffers or as tensors, and where its results go. */
typedef struct step_call {
    bool has_tensors;
    const void *const *inputs;
    void *const *outputs;
    wk_tensors batch, results;
} step_call;

static bool check_can_run(const wk_training_plan *plan, bool updates)
{
    const wk_optimizer *optimizer = plan->optimizer;
    if (this_thread.tracer)
        return fail(WK_ERROR_TRACE, "a training plan cannot be traced; use its function");
    if (optimizer_scaler(optimizer) != plan->scaler)
        return fail(WK_ERROR_TRACE,
                    "the optimizer got its scaler after the plan was made; make a new plan");
    if (updates && optimizer->kind->update_together)
        return fail(WK_ERROR_ARGUMENT,
                    "%s needs a closure; call wk_training_plan_backward in that of wk_step_with",
                    optimizer->kind->name);
    return watch_check(plan->watch);
}

static bool upload_visitors(const wk_training_plan *plan)
{
    for (int port = 0; plan->program->device && port < plan->program->input_count; port++) {
        if (plan->visitors[port] &&
            !transfer_elements(runner_port(plan->runner, port), plan->visitors[port]))
            return false;
    }
    return true;
}

static void run_passes(wk_training_plan *plan, step_call *call)
{
    places_take_state(plan->places);
    if (plan->scaler)
        store_real(WK_FLOAT32, plan->scale->data, scaler_begin_round(plan->scaler));
    random_state random = *default_random_state();
    void **ports = plan_addresses(plan->passes) + plan->program->input_count + plan->result_count;
    if (places_begin_step(plan->places, ports) && upload_visitors(plan) && call->has_tensors)
        call->results = wk_plan_forward(plan->passes, call->batch);
    else if (!failed())
        wk_plan_run(plan->passes, call->inputs, call->outputs);
    if (failed())
        *default_random_state() = random;
    places_end_step(plan->places);
}

/* wk_step follows a failure too, since its hooks tell the other ranks. */
static wk_status run(wk_training_plan *plan, step_call *call, bool updates)
{
    if (!PRESENT(plan))
        return wk_error();
    if (atomic_exchange(&plan->is_running, true)) {
        record_error(WK_ERROR_ARGUMENT, "the plan is in the middle of a step, on this thread or "
                                        "another; give each its own plan");
        return wk_error();
    }
    retain(plan); /* a hook may release it */
    if (!failed() && check_can_run(plan, updates)) {
        if (updates)
            wk_zero_grad(plan->optimizer);
        run_passes(plan, call);
    }
    if (updates)
        wk_step(plan->optimizer);
    plan->is_running = false;
    release(plan);
    return wk_error();
}

static wk_tensors run_on_tensors(wk_training_plan *plan, wk_tensors batch, bool updates)
{
    step_call call = {true, .batch = batch};
    return run(plan, &call, updates) == WK_OK ? call.results : (wk_tensors){0};
}

wk_tensors wk_training_plan_step(wk_training_plan *plan, wk_tensors batch)
{
    API_CALL;
    return run_on_tensors(plan, batch, true);
}

wk_tensors wk_training_plan_backward(wk_training_plan *plan, wk_tensors batch)
{
    API_CALL;
    return run_on_tensors(plan, batch, false);
}

wk_status wk_training_plan_run(wk_training_plan *plan, const void *const *batch,
                               void *const *results)
{
    API_CALL;
    return run(plan, &(step_call){.inputs = batch, .outputs = results}, true);
}

wk_status wk_training_plan_run_backward(wk_training_plan *plan, const void *const *batch,
                                        void *const *results)
{
    API_CALL;
    return run(plan, &(step_call){.inputs = batch, .outputs = results}, false);
}

wk_status wk_training_plan_set_size(wk_training_plan *plan, const char *axis, int64_t size)
{
    API_CALL;
    return READY(plan, axis) ? wk_plan_set_size(plan->passes, axis, size) : wk_error();
}

/* ---- Describing ---- */

size_t wk_training_plan_block_size(const wk_training_plan *plan)
{
    API_CALL;
    return PRESENT(plan) ? block_size_of(plan) : 0;
}

const char *wk_training_plan_to_string(const wk_training_plan *plan)
{
    API_CALL;
    return PRESENT(plan) ? program_to_string(plan->program) : NULL;
}
