#include "libtensor/dispatch/kernel.h"

#include "libtensor/cpu/conv_bands.h"
#include "libtensor/dispatch/on_device.h"
#include "libtensor/dispatch/profile.h"
#include "libtensor/dispatch/widening.h"
#include "libtensor/os/parallel.h"

operand_set all_operands(const op_call *call)
{
    (void)call;
    return ~(operand_set)0;
}

operand_set first_operands(const op_call *call)
{
    (void)call;
    return INPUT_BIT(0) | OUTPUT_BIT(0);
}

static bool involves_device(const op_call *call)
{
    return call->device ||
           (call->op->flags & OP_TRANSFERS && call->inputs[call->input_count - 1]->device);
}

/* A device takes the dtypes that the CPU does. */
bool choose_kernel(op_call *call)
{
    bool through_float32;
    call->kernel = find_kernel(call->op, kernel_dtype(call), &through_float32);
    if (call->kernel && involves_device(call)) {
        call->kernel = &device_kernel;
        through_float32 = false;
    }
    call->widened = call->kernel && through_float32 ? operands_to_widen(call) : 0;
    return call->kernel;
}

void prepare_kernel(op_call *call)
{
    if (call->widened && !prepare_in_bands(call))
        prepare_widened(call);
    else if (!call->widened && call->kernel->prepare)
        call->kernel->prepare(call);
}

void pack_kernel(const op_call *call)
{
    (call->widened ? pack_widened : call->kernel->pack)(call);
}

void run_prepared(const op_call *call)
{
    wk_profile *profile = this_thread.profile;
    double start = profile ? profile_clock() : 0;
    if (call->widened) {
        if (!run_in_bands(call))
            run_widened(call);
    } else {
        if (call->kernel->pack && !call->packs_once)
            call->kernel->pack(call);
        call->kernel->run(call);
    }
    if (profile)
        profile_count(profile, call, profile_clock() - start);
}

bool run_kernel(op_call *call)
{
    if (!choose_kernel(call))
        return false;
    this_thread.workers = parallel_thread_limit();
    if (!call->kernel->prepare && !call->widened) {
        run_prepared(call);
        return !failed();
    }
    prepare_kernel(call);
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

void *workspace_take(workspace *space, int64_t count, size_t item_size)
{
    char *part = space->memory ? space->memory + space->size : NULL;
    size_t bytes;
    bool fits = !__builtin_mul_overflow(count, item_size, &bytes) && bytes < SIZE_MAX / 4;
    space->size =
        fits && space->size < SIZE_MAX / 4 ? space->size + align_size(bytes) : SIZE_MAX / 4;
    return part;
}
