/* Running an inference plan, on the caller's buffers or on tensors. */
#include <string.h>
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/device.h>

#include "libtensor/base/scope.h"
#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/observer.h"
#include "libtensor/dispatch/transfer.h"
#include "plan/fit.h"
#include "plan/plan.h"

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
    if (!READY(plan, axis) || !enter_plan(plan, RUNNING))
        return wk_error();
    set_size(plan, axis, size);
    leave_plan(plan, RUNNING);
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

static wk_tensor *port_tensor(const wk_plan *plan, int index)
{
    return runner_port(plan->runner, plan->open_ports[index]);
}

static wk_tensor buffer_as_tensor(const wk_plan *plan, int index)
{
    const wk_tensor *room = port_tensor(plan, index);
    return dense_tensor_over(plan->addresses[plan->open_ports[index]], room->dtype, room);
}

static bool upload_buffers(const wk_plan *plan)
{
    for (int i = 0; i < plan->input_count && !failed(); i++) {
        wk_tensor buffer = buffer_as_tensor(plan, i);
        transfer_elements(port_tensor(plan, i), &buffer);
    }
    return !failed();
}

/* It waits even where there is nothing to download, since the caller is to hear of any error. */
static void download_buffers(const wk_plan *plan)
{
    bool has_waited = false;
    for (int i = plan->input_count; i < plan->input_count + plan->output_count && !failed(); i++) {
        wk_tensor buffer = buffer_as_tensor(plan, i);
        transfer_elements(&buffer, port_tensor(plan, i));
        has_waited |= buffer.numel > 0;
    }
    if (!has_waited)
        wk_device_wait(plan->runner->program->device);
}

/* The runner's inputs have their shapes. If this is true, runner_finish must follow. */
static bool start_run(wk_plan *plan, const void *const *inputs, void *const *outputs)
{
    const plan_program *program = plan->runner->program;
    set_addresses(plan, 0, plan->input_count, (void *const *)inputs, "input");
    set_addresses(plan, plan->input_count, plan->output_count, outputs, "output");
    if (failed() || !check_outputs_apart(plan, false) || (program->device && !upload_buffers(plan)))
        return false;
    runner_run(plan->runner, plan->addresses);
    if (!failed() && (program->axis_count > 0 || program->follows_data))
        check_outputs_apart(plan, true);
    if (program->device && !failed())
        download_buffers(plan);
    return true;
}

wk_status wk_plan_run(wk_plan *plan, const void *const *inputs, void *const *outputs)
{
    API_CALL;
    if (!READY(plan) || !enter_plan(plan, RUNNING))
        return wk_error();
    for (int i = 0; i < plan->input_count; i++) {
        if (open_port(plan, i)->value->varies)
            runner_resize(plan->runner, plan->open_ports[i],
                          shape_at(open_port(plan, i), plan->sizes));
    }
    if (start_run(plan, inputs, outputs))
        runner_finish(plan->runner);
    leave_plan(plan, RUNNING);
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

/* Gives an input the shape of `x`, if that can be passed to it. */
static bool take_shape(wk_plan *plan, int index, const wk_tensor *x)
{
    const plan_program *program = plan->runner->program;
    if (x->device && x->device != program->device)
        return fail(WK_ERROR_DEVICE,
                    "\"%s\" is on %s, and the plan on %s; move it with wk_to_device, or make the "
                    "plan of a model on that device",
                    open_port(plan, index)->name, wk_device_name(x->device),
                    wk_device_name(program->device));
    if (!check_fits_port(program, plan->open_ports[index], x->dtype, shape_of(x)))
        return false;
    runner_resize(plan->runner, plan->open_ports[index], shape_of(x));
    return true;
}

static wk_tensors forward_on_device(wk_plan *plan, wk_tensors inputs)
{
    wk_tensor **outputs = scope_allocate((size_t)plan->output_count, sizeof(wk_tensor *));
    for (int i = 0; i < plan->input_count && !failed(); i++) {
        if (begin_host_read(inputs.items[i]) && take_shape(plan, i, inputs.items[i]))
            transfer_elements(port_tensor(plan, i), inputs.items[i]);
    }
    if (failed())
        return (wk_tensors){0};
    runner_run(plan->runner, plan->addresses);
    for (int i = 0; i < plan->output_count && !failed(); i++) {
        const wk_tensor *room = port_tensor(plan, plan->input_count + i);
        outputs[i] = tensor_new_on(room->device, room->dtype, shape_of(room));
        if (outputs[i])
            transfer_elements(outputs[i], room);
    }
    runner_finish(plan->runner);
    return (wk_tensors){outputs, plan->output_count};
}

static wk_tensors forward(wk_plan *plan, wk_tensors inputs)
{
    void **buffers =
        scope_allocate((size_t)plan->input_count + (size_t)plan->output_count, sizeof(void *));
    wk_tensor **outputs = scope_allocate((size_t)plan->output_count, sizeof(wk_tensor *));
    for (int i = 0; i < plan->input_count && !failed(); i++) {
        wk_tensor *x = inputs.items[i];
        const wk_tensor *dense = take_shape(plan, i, x) ? wk_contiguous(x) : NULL;
        buffers[i] = dense ? dense->data : NULL;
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
        outputs[i] = trimmed(outputs[i], port_tensor(plan, plan->input_count + i));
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
    if (failed() || !enter_plan(plan, RUNNING))
        return (wk_tensors){0};
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_tensors outputs = (plan->runner->on_device ? forward_on_device : forward)(plan, inputs);
    leave_plan(plan, RUNNING);
    return wk_scope_return_tensors(scope, failed() ? (wk_tensors){0} : outputs);
}
