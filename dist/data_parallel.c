/* Averaging gradients inside an optimizer's step, through its public hooks. */
#include <wick/wick.h>

#include "dist/agreement.h"
#include "dist/drift.h"
#include "dist/transport.h"
#include "dist/update_settings.h"

typedef struct attachment {
    wk_process_group *group;
    wk_module *model;
    wk_distribute_opts options;
} attachment;

/* Gradients that travel as one message. */
typedef struct bucket {
    wk_tensor *flat, *on_host; /* which are one on the CPU */
    void *elements;
} bucket;

/* One step's exchange, all of which is allocated before the ranks agree to it. */
typedef struct exchange {
    wk_tensors parameters;
    wk_tensor **averages; /* views of the buckets; NULL for a frozen parameter */
    bool *used;
    bucket *buckets;
    int64_t bucket_count;
} exchange;

void wk_distribute_opts_init(wk_distribute_opts *opts, size_t size)
{
    wk_opts_fill(
        opts, size,
        &(wk_distribute_opts){sizeof *opts, .bucket_bytes = 4 << 20, .broadcast_buffers = true});
}

static void destroy_attachment(void *self)
{
    attachment *state = self;
    wk_release(state->group);
    wk_release(state->model);
}

static int64_t travelling_size(const wk_tensor *parameter)
{
    return wk_requires_grad(parameter) ? wk_numel(parameter) : 0;
}

/* Fills a bucket from parameter `first` on, and returns the first that it has no room for. */
static int64_t fill_bucket(exchange *plan, int64_t first, int64_t bucket_bytes)
{
    wk_tensor *const *parameters = plan->parameters.items;
    wk_dtype dtype = transport_dtype(wk_dtype_of(parameters[first]));
    int64_t length = travelling_size(parameters[first]);
    int64_t end = first + 1;
    while (end < plan->parameters.count && transport_dtype(wk_dtype_of(parameters[end])) == dtype &&
           (length + travelling_size(parameters[end])) * (int64_t)wk_dtype_size(dtype) <=
               bucket_bytes)
        length += travelling_size(parameters[end++]);

    wk_tensor *flat = wk_empty(WK_DIMS(length), WK_OPTS(wk_tensor_opts, .dtype = dtype,
                                                        .device = wk_device_of(parameters[first])));
    for (int64_t i = first, offset = 0; i < end; offset += travelling_size(parameters[i++])) {
        if (!wk_requires_grad(parameters[i]))
            continue;
        wk_tensor *grad = wk_grad(parameters[i]);
        plan->used[i] = grad;
        plan->averages[i] =
            wk_view(wk_narrow(flat, 0, offset, wk_numel(parameters[i])), wk_shape(parameters[i]));
        wk_copy_(plan->averages[i], grad ? grad : wk_scalar(0));
    }
    wk_tensor *on_host = wk_to_device(flat, WK_CPU);
    plan->buckets[plan->bucket_count++] = (bucket){flat, on_host, wk_data(on_host)};
    return end;
}

static void plan_exchange(exchange *plan, const attachment *state, call_summary *call)
{
    size_t count = (size_t)plan->parameters.count;
    plan->averages = wk_handle_new(count * sizeof(wk_tensor *), NULL);
    plan->used = wk_handle_new(count * sizeof(bool), NULL);
    plan->buckets = wk_handle_new(count * sizeof(bucket), NULL);
    for (int64_t first = 0; first < plan->parameters.count && wk_error() == WK_OK;)
        first = fill_bucket(plan, first, state->options.bucket_bytes);
    summarize(call, " %zu parameters in %lld buckets:", count, (long long)plan->bucket_count);
    for (size_t i = 0; i < count; i++) {
        summarize_tensor(call, plan->parameters.items[i]);
        summarize(call, "%s", wk_requires_grad(plan->parameters.items[i]) ? "" : " frozen");
    }
}

/* Nothing between the messages can fail on one rank alone. */
static bool send_gradients(const exchange *plan, const wk_process_group *group, double *loss)
{
    bool sent = reduce_elements(group, plan->used, plan->parameters.count, WK_BOOL, MPI_MAX) &&
                reduce_elements(group, loss, loss != NULL, WK_FLOAT64, MPI_SUM);
    for (const bucket *next = plan->buckets; sent && next < plan->buckets + plan->bucket_count;
         next++)
        sent = reduce_elements(group, next->elements, wk_numel(next->flat), wk_dtype_of(next->flat),
                               MPI_SUM);
    return sent;
}

static void average_gradients(wk_optimizer *optimizer, double *loss, void *user)
{
    const attachment *state = user;
    call_summary call = {.starts_step = true};
    summarize(&call, "%s on", loss ? "wk_step_with" : "wk_step");
    exchange plan = {.parameters = wk_optimizer_parameters(optimizer, NULL)};
    plan_exchange(&plan, state, &call);
    if (!agree(state->group, &call) || !send_gradients(&plan, state->group, loss))
        return;
    if (loss)
        *loss /= wk_world_size(state->group);
    for (int64_t i = 0; i < plan.bucket_count; i++) {
        const bucket *each = &plan.buckets[i];
        if (each->on_host != each->flat)
            wk_copy_(each->flat, each->on_host);
        if (wk_numel(each->flat) > 0)
            wk_div_(each->flat, wk_scalar(wk_world_size(state->group)));
    }
    for (int64_t i = 0; i < plan.parameters.count; i++) {
        wk_tensor *parameter = plan.parameters.items[i];
        if (plan.used[i])
            wk_set_grad(parameter, wk_to_device(wk_type_as(plan.averages[i], parameter),
                                                wk_device_of(parameter)));
    }
}

/* The barrier at the end tells all ranks of a failure in the last copy. */
static void broadcast_all(wk_named_tensors tensors, const char *kind, wk_process_group *group)
{
    call_summary call = {.text = "wk_distribute on a model with"};
    summarize(&call, " %lld %s:", (long long)tensors.count, kind);
    for (int64_t i = 0; i < tensors.count; i++) {
        summarize(&call, " %s", tensors.items[i].name);
        summarize_tensor(&call, tensors.items[i].tensor);
    }
    if (!agree(group, &call))
        return;
    for (int64_t i = 0; i < tensors.count; i++)
        wk_broadcast_(tensors.items[i].tensor, 0, group);
    if (tensors.count > 0)
        wk_barrier(group);
}

static wk_step_choice commit_together(wk_optimizer *optimizer, wk_step_choice choice, void *user)
{
    const attachment *state = user;
    call_summary call = {.text = "wk_step, before its update with"};
    update_settings settings = read_update_settings(optimizer, &call);
    drift_probe probe = probe_parameters(optimizer, &call);
    bool skips = choice == WK_STEP_SKIP;
    if (agree(state->group, &call) && check_same_settings(state->group, settings) &&
        check_no_drift(state->group, probe) &&
        reduce_elements(state->group, &skips, 1, WK_BOOL, MPI_MAX) &&
        state->options.broadcast_buffers)
        broadcast_all(wk_named_buffers(state->model), "buffers", state->group);
    return skips ? WK_STEP_SKIP : WK_STEP_CONTINUE;
}

static attachment *new_attachment(wk_module *model, wk_process_group *group,
                                  const wk_distribute_opts *opts)
{
    attachment *state = wk_handle_new(sizeof *state, destroy_attachment);
    if (!state)
        return NULL;
    *state = (attachment){.group = wk_keep(group), .model = wk_keep(model)};
    wk_distribute_opts_init(&state->options, sizeof state->options);
    wk_opts_overlay(&state->options, opts, "wk_distribute_opts");
    return state;
}

wk_status wk_distribute(wk_optimizer *optimizer, wk_module *model, wk_process_group *group,
                        const wk_distribute_opts *opts)
{
    if (!optimizer || !model)
        wk_fail(WK_ERROR_ARGUMENT, "wk_distribute: the optimizer or the model is NULL");
    if (!group || !check_group(group))
        return wk_error();
    wk_scope *scope = wk_scope_open();
    attachment *state = new_attachment(model, group, opts);
    int64_t hooks[2];
    hooks[0] =
        wk_register_step_exchange_hook(optimizer, average_gradients, wk_keep(state), wk_release);
    hooks[1] = wk_register_step_commit_hook(optimizer, commit_together, wk_keep(state), wk_release);
    broadcast_all(wk_named_parameters(model), "parameters", group);
    broadcast_all(wk_named_buffers(model), "buffers", group);
    for (int i = 0; i < 2 && wk_error() != WK_OK; i++) {
        if (hooks[i])
            wk_remove_step_hook(optimizer, hooks[i]);
    }
    wk_scope_close(scope);
    return wk_error();
}
