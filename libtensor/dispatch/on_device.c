#include "libtensor/dispatch/on_device.h"

#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/dispatch/backend.h"
#include "libtensor/dispatch/transfer.h"

enum {
    LARGEST_STAGED_INPUTS = 1 << 16 /* bytes: a kernel reads these where the host put them */
};

static bool goes_anywhere(const wk_tensor *x)
{
    return x->device == WK_CPU && (x->is_unplaced || x->rank == 0);
}

bool choose_device(op_call *call)
{
    if (call->has_device)
        return check_device(call->device);
    const wk_tensor *first = NULL;
    for (int i = 0; i < call->input_count; i++) {
        const wk_tensor *x = call->inputs[i];
        if (!x || goes_anywhere(x))
            continue;
        first = first ? first : x;
        if (x->device != first->device)
            return fail(WK_ERROR_DEVICE,
                        "a tensor %s is on %s, and another %s is on %s; move one with "
                        "wk_to_device, or a module with wk_module_to_device",
                        SHAPE_TEXT(first), wk_device_name(first->device), SHAPE_TEXT(x),
                        wk_device_name(x->device));
    }
    call->device = first ? first->device : WK_CPU;
    return true;
}

/* A copy from one device to another is no kernel of either. */
static bool is_transfer(const op_call *call)
{
    return call->op->flags & OP_TRANSFERS &&
           call->inputs[call->input_count - 1]->device != call->device;
}

const char *reason_for_fallback(const op_call *call)
{
    open_device *device = call->device && !is_transfer(call) ? find_device(call->device) : NULL;
    return device ? device->backend->decline(device, call) : NULL;
}

static wk_tensor **new_operand_list(int count)
{
    return scope_allocate((size_t)count, sizeof(wk_tensor *));
}

/* ---- On the CPU ---- */

/* An output that is also an input, as in a write in place, has that one's twin. */
static wk_tensor *output_on_host(const op_call *call, const wk_tensor *output,
                                 wk_tensor *const *twins)
{
    for (int i = 0; output && i < call->input_count; i++) {
        if (call->inputs[i] == output)
            return twins[i];
    }
    wk_tensor *twin = output ? tensor_describe(output->dtype, output->sizes, output->rank) : NULL;
    storage *memory =
        twin ? scope_adopt(storage_new((size_t)(span_of(output) * element_size(output)))) : NULL;
    if (memory)
        tensor_attach(twin, memory, 0, output->strides);
    return twin;
}

/* The twins keep their strides, from which `infer` chose those of the outputs. */
static void compute_on_cpu(const op_call *call)
{
    wk_tensor **inputs = new_operand_list(call->input_count);
    wk_tensor **outputs = new_operand_list(call->output_count);
    for (int i = 0; i < call->input_count && !failed(); i++)
        inputs[i] = on_host(call->inputs[i]);
    for (int i = 0; i < call->output_count && !failed(); i++)
        outputs[i] = output_on_host(call, call->outputs[i], inputs);
    op_call on_cpu = {call->op, call->attrs,       inputs,
                      outputs,  call->input_count, .output_count = call->output_count};
    if (failed() || !run_kernel(&on_cpu))
        return;
    for (int i = 0; i < call->output_count; i++) {
        if (outputs[i])
            transfer_elements(call->outputs[i], outputs[i]);
    }
    for (unsigned i = 0, updated = call->op->updated_inputs; updated; i++, updated >>= 1) {
        if (updated & 1 && inputs[i])
            transfer_elements(call->inputs[i], inputs[i]);
    }
}

/* A repair is due only after a fault. The host waits to hear of that, and leaves it to its caller.
 */
static bool begin_host_work(open_device *device)
{
    if (!device->backend->enter(device))
        return false;
    bool is_repair = device->repairs_fault;
    if (is_repair)
        device->backend->wait(device);
    device->backend->interrupt_recording(device);
    device->backend->leave(device);
    return !is_repair;
}

static void fall_back(open_device *device, const op_call *call, const char *reason)
{
    if (!begin_host_work(device))
        return;
    if (device->forbids_fallback) {
        record_error(WK_ERROR_UNSUPPORTED,
                     "%s would compute on the CPU and not on %s, since %s; allow the fallback",
                     call->op->name, wk_device_name(device->number), reason);
        return;
    }
    device->fallbacks++;
    struct wk_profile *profile = this_thread.profile;
    int workers = this_thread.workers;
    this_thread.profile = NULL; /* which counts the call as a whole */
    wk_scope *scope = wk_scope_open();
    compute_on_cpu(call);
    wk_scope_close(scope);
    this_thread.profile = profile;
    this_thread.workers = workers;
}

/* ---- On the device ---- */

static bool is_on_host(const wk_tensor *x)
{
    return x && x->device == WK_CPU;
}

static size_t spanned_bytes(const wk_tensor *x)
{
    return (size_t)(span_of(x) * element_size(x));
}

/* An empty input counts too, since it needs an address. */
static size_t bytes_on_host(const op_call *call)
{
    size_t bytes = 0;
    for (int i = 0; i < call->input_count; i++)
        bytes += is_on_host(call->inputs[i]) ? align_size(spanned_bytes(call->inputs[i]) + 1) : 0;
    return bytes;
}

/* Takes the start of `room`. */
static wk_tensor *stage_input(const wk_tensor *x, wk_device device, staging *room)
{
    wk_tensor *staged = scope_allocate(1, sizeof *staged);
    if (!staged)
        return NULL;
    memcpy(room->on_host, x->data, spanned_bytes(x));
    *staged = *x;
    staged->data = room->on_device;
    staged->device = (uint8_t)device;
    room->on_host += align_size(spanned_bytes(x) + 1);
    room->on_device += align_size(spanned_bytes(x) + 1);
    return staged;
}

static void run_with_host_inputs(open_device *device, const op_call *call, size_t bytes)
{
    wk_scope *scope = wk_scope_open();
    wk_tensor **inputs = new_operand_list(call->input_count);
    staging room =
        bytes <= LARGEST_STAGED_INPUTS ? device->backend->stage(device, bytes) : (staging){0};
    for (int i = 0; i < call->input_count && !failed(); i++) {
        const wk_tensor *x = call->inputs[i];
        inputs[i] = is_on_host(x) && room.on_host ? stage_input(x, call->device, &room)
                                                  : twin_on(call->device, x);
    }
    op_call reachable = *call;
    reachable.inputs = inputs;
    if (!failed())
        device->backend->run(device, &reachable);
    wk_scope_close(scope);
}

static void queue_kernels(open_device *device, const op_call *call)
{
    if (!device->backend->enter(device))
        return;
    size_t bytes = bytes_on_host(call);
    if (bytes > 0)
        run_with_host_inputs(device, call, bytes);
    else
        device->backend->run(device, call);
    device->backend->leave(device);
}

static void run_on_device(const op_call *call)
{
    const char *reason = reason_for_fallback(call);
    open_device *device = call->device ? find_device(call->device) : NULL;
    if (is_transfer(call))
        (call->overwritten ? overwrite_elements : transfer_elements)(
            call->outputs[0], call->inputs[call->input_count - 1]);
    else if (device && reason)
        fall_back(device, call, reason);
    else if (device)
        queue_kernels(device, call);
    if (this_thread.profile)
        wk_device_wait(call->device);
}

const kernel device_kernel = {.run = run_on_device};
