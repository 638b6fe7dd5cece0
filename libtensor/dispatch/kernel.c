#include "libtensor/dispatch/kernel.h"

#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/profile.h"
#include "libtensor/os/parallel.h"

void run_prepared(const op_call *call)
{
    wk_profile *profile = this_thread.profile;
    double start = profile ? profile_clock() : 0;
    if (call->kernel->pack && !call->packs_once)
        call->kernel->pack(call);
    call->kernel->run(call);
    if (profile)
        profile_count(profile, call, profile_clock() - start);
}

static bool run_with_workspace(const kernel *chosen, op_call *call)
{
    this_thread.workers = parallel_thread_limit();
    call->kernel = chosen;
    if (!chosen->prepare) {
        run_prepared(call);
        return !failed();
    }
    chosen->prepare(call);
    size_t packed_size = align_size(call->packed_size);
    void *memory = memory_allocate(DATA_ALIGNMENT + packed_size + call->scratch_size);
    if (!memory)
        return false;
    call->packed = align_pointer(memory);
    call->scratch = (char *)call->packed + packed_size;
    run_prepared(call);
    memory_free(memory);
    return !failed();
}

/* A list in which a float32 tensor stands in for each half one. */
static wk_tensor **widen(wk_tensor *const *tensors, int count, bool copy_values)
{
    wk_tensor **wide = scope_allocate((size_t)count, sizeof(wk_tensor *));
    for (int i = 0; wide && i < count; i++) {
        wk_tensor *x = wide[i] = tensors[i];
        if (!x || !is_half(x->dtype))
            continue;
        wide[i] = tensor_describe(WK_FLOAT32, x->sizes, x->rank);
        if (!wide[i])
            return NULL;
        tensor_order_like(wide[i], x);
        if (!tensor_allocate(wide[i], false))
            return NULL;
        if (copy_values)
            copy_elements(wide[i], x);
    }
    return wide;
}

static bool run_through_float32(const kernel *chosen, const op_call *call)
{
    wk_scope *scope = wk_scope_open();
    op_call wide = *call;
    wide.inputs = widen(call->inputs, call->input_count, true);
    wide.outputs = widen(call->outputs, call->output_count, false);
    bool ok = !failed() && wide.inputs && wide.outputs && run_with_workspace(chosen, &wide);
    for (int i = 0; ok && i < call->output_count; i++) {
        if (wide.outputs[i] != call->outputs[i])
            copy_elements(call->outputs[i], wide.outputs[i]);
    }
    for (unsigned i = 0, updated = call->op->updated_inputs; ok && updated; i++, updated >>= 1) {
        if (updated & 1 && wide.inputs[i] != call->inputs[i])
            copy_elements(call->inputs[i], wide.inputs[i]);
    }
    wk_scope_close(scope);
    return ok;
}

bool run_kernel(op_call *call)
{
    bool through_float32;
    const kernel *chosen = find_kernel(call->op, kernel_dtype(call), &through_float32);
    if (!chosen)
        return false;
    return through_float32 ? run_through_float32(chosen, call) : run_with_workspace(chosen, call);
}
