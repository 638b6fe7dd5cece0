/* Finds the kernel of a call, and queues it. */
#include <pthread.h>

#include "libtensor/dispatch/op_table.h"
#include "libtensor/vulkan/gpu.h"

#define TABLE(name) extern const gpu_kernel name[];
#include "libtensor/vulkan/kernels/tables.def"
#undef TABLE

static op_table kernels;

static void fill_table(void)
{
#define TABLE(name) op_table_add(&kernels, name, sizeof(gpu_kernel));
#include "libtensor/vulkan/kernels/tables.def"
#undef TABLE
}

const gpu_kernel *find_gpu_kernel(const op_def *op)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_table);
    return op_table_find(&kernels, op);
}

static const char *decline_operands(wk_tensor *const *operands, int count, bool takes_float64)
{
    for (int i = 0; i < count; i++) {
        const wk_tensor *x = operands[i];
        if (x && x->dtype == WK_FLOAT64 && !takes_float64)
            return "the device has no float64";
        if (x && (x->numel > INT32_MAX || (!x->contiguous && span_of(x) > INT32_MAX)))
            return "a tensor spans 2^31 elements or more";
    }
    return NULL;
}

const char *decline_call(const gpu *self, const op_call *call)
{
    const gpu_kernel *row = find_gpu_kernel(call->op);
    if (!row || !row->run)
        return row ? row->no_kernel : "it has no kernel there";
    bool takes_float64 = self->adapter.traits.has_float64 || row->moves_bits;
    const char *reason = decline_operands(call->inputs, call->input_count, takes_float64);
    if (!reason)
        reason = decline_operands(call->outputs, call->output_count, takes_float64);
    return reason || !row->decline ? reason : row->decline(self, call);
}

void launch_op(gpu *device, const op_call *call)
{
    const char *reason = device->has_failed ? NULL : decline_call(device, call);
    if (reason)
        device->has_failed =
            !fail(WK_ERROR_UNSUPPORTED,
                  "%s needs %s, which cannot run on %s, since %s; compute it on "
                  "the CPU",
                  device->op->name, call->op->name, wk_device_name(device->base.number), reason);
    if (!device->has_failed)
        find_gpu_kernel(call->op)->run(device, call);
}

static uint32_t guard_for(const gpu *self, const op_call *call)
{
    if (self->base.repairs_fault)
        return RUNS_AFTER_FAULT;
    return call->overwritten || call->op->updated_inputs ? RUNS_WITHOUT_FAULT : RUNS_ALWAYS;
}

bool queue_call(gpu *self, const op_call *call)
{
    self->op = call->op;
    self->guard = guard_for(self, call);
    self->has_failed = false;
    note_queued_work(self, true);
    if (self->recordings.open && call->op->flags & OP_RANDOM)
        note_random_op(self);
    find_gpu_kernel(call->op)->run(self, call);
    for (piece *next; self->scratch; self->scratch = next) {
        next = self->scratch->next;
        return_piece(self, self->scratch);
    }
    return !self->has_failed;
}
