#include "autograd/recompute.h"

#include <wick/autocast.h>
#include <wick/autograd.h>

#include "autograd/saved.h"
#include "libtensor/base/callback.h"
#include "libtensor/base/memory.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/generator.h"

typedef struct kept_input {
    saved_value value;
    bool requires_grad;
} kept_input;

typedef struct recomputation {
    user_data user;
    wk_function function;
    random_state random;
    wk_dtype autocast;
    size_t slot_count, next_slot;
    saved_value *slots; /* NULL during the first run */
    int64_t input_count;
    kept_input inputs[];
} recomputation;

static _Thread_local recomputation *running_recomputation;

static void destroy_recomputation(void *self)
{
    recomputation *job = self;
    for (size_t i = 0; job->slots && i < job->slot_count; i++)
        release(job->slots[i].tensor);
    for (int64_t i = 0; i < job->input_count; i++)
        release(job->inputs[i].value.tensor);
    memory_free(job->slots);
    free_user_data(job->user);
}

bool defers_values(void)
{
    const recomputation *job = running_recomputation;
    return job && (!this_thread.tracer || default_random_state()->stream == job->random.stream);
}

void defer_value(saved_value *value, const wk_tensor *x, const wk_tensor *overwritten)
{
    recomputation *job = running_recomputation;
    size_t slot = job->next_slot++;
    if (!job->slots) {
        *value = (saved_value){.recomputed_by = retain(job), .slot = slot};
        job->slot_count = job->next_slot;
        return;
    }
    keep_value(value, x, overwritten);
    if (slot < job->slot_count) {
        release(job->slots[slot].tensor);
        job->slots[slot] = *value;
        retain(value->tensor);
    }
}

static wk_tensors run_function(recomputation *job, wk_tensors inputs)
{
    USER_CALLBACK;
    recomputation *outer = running_recomputation;
    running_recomputation = job;
    job->next_slot = 0;
    wk_tensors outputs = job->function(inputs, job->user.pointer);
    running_recomputation = outer;
    return outputs;
}

static wk_tensors restore_inputs(const recomputation *job)
{
    wk_tensor **inputs = scope_allocate((size_t)job->input_count, sizeof(wk_tensor *));
    for (int64_t i = 0; inputs && i < job->input_count; i++) {
        const kept_input *kept = &job->inputs[i];
        if (kept->value.tensor && was_changed(&kept->value))
            record_error(WK_ERROR_AUTOGRAD,
                         "input %" PRId64 " of an activation checkpoint was changed in place since",
                         i);
        else if (kept->value.tensor)
            inputs[i] = wk_requires_grad_(tensor_alias(kept->value.tensor), kept->requires_grad);
    }
    return (wk_tensors){inputs, job->input_count};
}

static void run_again(recomputation *job)
{
    if (!job->slots)
        job->slots = memory_zeroed(job->slot_count, sizeof *job->slots);
    wk_scope *scope = wk_scope_open();
    wk_tensors inputs = restore_inputs(job);
    if (!failed()) {
        random_state present = *default_random_state();
        *default_random_state() = job->random;
        wk_set_grad_enabled(true);
        wk_set_autocast(job->autocast);
        run_function(job, inputs);
        *default_random_state() = present;
    }
    wk_scope_close(scope);
}

static bool check_ran_alike(const recomputation *job, const wk_tensor *x, const tape_value *value)
{
    return (job->next_slot == job->slot_count && x && x->dtype == value->dtype &&
            dims_equal(shape_of(x), concrete_dims(value->shape))) ||
           fail(WK_ERROR_AUTOGRAD,
                "the function of an activation checkpoint ran other ops when it was called again");
}

saved_value take_recomputed(const tape_value *value)
{
    recomputation *job = value->saved.recomputed_by;
    size_t slot = value->saved.slot;
    if (!job->slots || !job->slots[slot].tensor)
        run_again(job);
    if (failed())
        return (saved_value){0};
    saved_value taken = job->slots[slot];
    job->slots[slot] = (saved_value){0};
    taken.tensor = scope_adopt(taken.tensor);
    return check_ran_alike(job, taken.tensor, value) ? taken : (saved_value){0};
}

wk_tensors wk_activation_checkpoint(wk_function function, void *user, wk_destructor destroy,
                                    wk_tensors inputs)
{
    API_CALL;
    bool valid =
        !failed() && FUNCTION_PRESENT(function) && check_tensor_list(inputs, "input", true);
    wk_scope *scope = wk_scope_open();
    recomputation *job =
        scope_adopt(callback_new(valid, sizeof *job + (size_t)inputs.count * sizeof(kept_input),
                                 destroy_recomputation, (user_data){user, destroy}));
    for (int64_t i = 0; job && i < inputs.count; i++, job->input_count++) {
        job->inputs[i].requires_grad = inputs.items[i] && wk_requires_grad(inputs.items[i]);
        keep_value(&job->inputs[i].value, inputs.items[i], NULL);
    }
    wk_tensors outputs = {0};
    if (job && !failed()) {
        job->function = function;
        job->random = *default_random_state();
        job->autocast = wk_autocast_dtype();
        outputs = run_function(job, inputs);
    }
    return wk_scope_return_tensors(scope, outputs);
}
