/* The operators that run subgraphs. They decide on the host, so a trace unrolls them
 * where constants and shapes decide, and refuses them where the inputs' values do. */
#include <string.h>

#include "libtensor/base/object.h"
#include "onnx_import/load/loader.h"
#include "onnx_import/run/container.h"
#include "onnx_import/run/run.h"

static void import_if(import_call *call)
{
    const import_graph *branch =
        graph_attribute(call, int_input(call, 0, 0) ? "then_branch" : "else_branch");
    if (check_subgraph(branch, 0, call->output_count))
        run_subgraph(call, branch, NULL, call->outputs);
}

/* The state of a Loop or Scan, as a handle. The body's first outputs are its first inputs in the
 * next trip, after any that the node itself supplies. Its other outputs are gathered. */
typedef struct iteration {
    const import_graph *body;
    int supplied_count, carried_count, gathered_count;
    int64_t trips;
    wk_tensor **inputs, **outputs; /* the carried inputs are references */
    LIST_OF(wk_tensor *) gathered; /* references, trip by trip */
    wk_tensor *items[];
} iteration;

static void destroy_iteration(void *handle)
{
    iteration *self = handle;
    for (int i = 0; i < self->carried_count; i++)
        release(self->inputs[self->supplied_count + i]);
    for (size_t i = 0; i < self->gathered.count; i++)
        release(self->gathered.items[i]);
    memory_free((void *)self->gathered.items);
}

static iteration *start_iteration(const import_graph *body, int supplied_count,
                                  wk_tensor *const *carried, int carried_count)
{
    for (int i = 0; i < carried_count; i++) {
        if (!carried[i])
            return fail_null(WK_ERROR_FORMAT, "an initial value is omitted");
    }
    size_t room = (size_t)body->inputs.count + (size_t)body->outputs.count;
    iteration *self = wk_handle_new(sizeof *self + room * sizeof(wk_tensor *), destroy_iteration);
    if (!self)
        return NULL;
    *self = (iteration){body,
                        supplied_count,
                        carried_count,
                        body->outputs.count - carried_count,
                        .inputs = self->items,
                        .outputs = self->items + body->inputs.count};
    for (int i = 0; i < carried_count; i++)
        self->inputs[supplied_count + i] = retain(carried[i]);
    return self;
}

static void take_trip(const import_call *call, iteration *self)
{
    if (!take_loop_trip(call) || !run_subgraph(call, self->body, self->inputs, self->outputs))
        return;
    for (int i = 0; i < self->carried_count; i++) {
        release(self->inputs[self->supplied_count + i]);
        self->inputs[self->supplied_count + i] = retain(self->outputs[i]);
    }
    for (int i = self->carried_count; i < self->body->outputs.count; i++) {
        if (check_not_container(self->outputs[i]) && LIST_PUSH(&self->gathered, self->outputs[i]))
            retain(self->outputs[i]);
    }
    self->trips++;
}

/* With no trips, only the body's declaration says what the items would have been. */
static wk_tensor *gather_nothing(const import_value *output, int64_t axis)
{
    wk_onnx_value_info declared = describe_declared(output);
    wk_dims shape = declared.shape.count >= 0 ? declared.shape : WK_NO_DIMS;
    for (int d = 0; d < shape.count; d++)
        shape.items[d] = max_int64(shape.items[d], 0);
    if (!check_rank_limit(shape.count + 1))
        return NULL;
    return wk_zeros(dims_with(shape, checked_axis(axis, shape.count + 1), 0),
                    WK_OPTS(wk_tensor_opts, .dtype = declared.dtype));
}

static wk_tensor *stack_gathered(const iteration *self, int index, int64_t axis, bool reversed)
{
    if (self->trips == 0)
        return gather_nothing(self->body->outputs.items[self->carried_count + index], axis);
    wk_tensor **items = failed() ? NULL : scope_allocate((size_t)self->trips, sizeof(wk_tensor *));
    if (!items)
        return NULL;
    for (int64_t trip = 0; trip < self->trips; trip++)
        items[reversed ? self->trips - 1 - trip : trip] =
            self->gathered.items[trip * self->gathered_count + index];
    return wk_stack((wk_tensors){items, self->trips}, checked_axis(axis, items[0]->rank + 1));
}

/* The condition is the first carried value. A node that has none ignores the body's. */
static void import_loop(import_call *call)
{
    const import_graph *body = graph_attribute(call, "body");
    int state_count = call->input_count > 2 ? call->input_count - 2 : 0;
    wk_tensor **carried = scope_allocate((size_t)state_count + 1, sizeof(wk_tensor *));
    if (!carried ||
        !check_subgraph(body, state_count + 2, max_int64(call->output_count, state_count) + 1))
        return;
    memcpy((void *)carried, (const void *)(call->inputs + 1),
           ((size_t)state_count + 1) * sizeof(wk_tensor *));
    carried[0] = carried[0] ? carried[0] : typed_scalar(1, WK_BOOL);
    int64_t most_trips = int_input(call, 0, INT64_MAX);
    iteration *self = failed() ? NULL : start_iteration(body, 1, carried, state_count + 1);
    if (!self)
        return;
    while (self->trips < most_trips && (!call->inputs[1] || wk_item_int(self->inputs[1])) &&
           !failed()) {
        wk_scope *scope = wk_scope_open();
        self->inputs[0] = typed_scalar((double)self->trips, WK_INT64);
        take_trip(call, self);
        wk_scope_close(scope);
    }
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] =
            i < state_count ? self->inputs[i + 2] : stack_gathered(self, i - state_count, 0, false);
}

static int64_t item_or_zero(int_list list, int index)
{
    return index < list.count ? list.items[index] : 0;
}

typedef struct scan_layout {
    const import_graph *body;
    int state_count, scanned_count;
    int_list input_axes, input_directions, output_axes, output_directions;
} scan_layout;

/* `first` is the place of the first initial state among the node's inputs. */
static bool read_scan_layout(const import_call *call, int first, scan_layout *layout)
{
    int count = call->input_count - first;
    int64_t scanned_count = int_attribute(call, "num_scan_inputs", 0);
    if (scanned_count < 1 || scanned_count > count)
        return fail(WK_ERROR_FORMAT, "num_scan_inputs is %" PRId64 ", but there are %d inputs",
                    scanned_count, count);
    *layout = (scan_layout){graph_attribute(call, "body"),
                            count - (int)scanned_count,
                            (int)scanned_count,
                            ints_attribute(call, "scan_input_axes"),
                            ints_attribute(call, first ? "directions" : "scan_input_directions"),
                            ints_attribute(call, "scan_output_axes"),
                            ints_attribute(call, "scan_output_directions")};
    return check_tensor_list((wk_tensors){call->inputs + first, count}, "input", false) &&
           check_subgraph(layout->body, count, max_int64(call->output_count, layout->state_count));
}

static void scan(const import_call *call, const scan_layout *layout, wk_tensor *const *inputs,
                 wk_tensor **outputs)
{
    wk_tensors *items =
        failed() ? NULL : scope_allocate((size_t)layout->scanned_count, sizeof *items);
    for (int i = 0; items && i < layout->scanned_count; i++) {
        wk_tensor *x = inputs[layout->state_count + i];
        int axis = checked_axis(item_or_zero(layout->input_axes, i), x->rank);
        if (wk_size(x, axis) != 0)
            items[i] = wk_unbind(x, axis);
        if (items[i].count != items[0].count)
            record_error(WK_ERROR_SHAPE,
                         "the scanned inputs have %" PRId64 " and %" PRId64 " items",
                         items[0].count, items[i].count);
    }
    iteration *self =
        items && !failed() ? start_iteration(layout->body, 0, inputs, layout->state_count) : NULL;
    if (!self)
        return;
    for (int64_t trip = 0, length = items[0].count; trip < length && !failed(); trip++) {
        for (int i = 0; i < layout->scanned_count; i++)
            self->inputs[layout->state_count + i] =
                items[i]
                    .items[item_or_zero(layout->input_directions, i) ? length - 1 - trip : trip];
        wk_scope *scope = wk_scope_open();
        take_trip(call, self);
        wk_scope_close(scope);
    }
    for (int i = 0; i < call->output_count; i++) {
        int gathered = i - layout->state_count;
        outputs[i] =
            gathered < 0
                ? self->inputs[i]
                : stack_gathered(self, gathered, item_or_zero(layout->output_axes, gathered),
                                 item_or_zero(layout->output_directions, gathered));
    }
}

static void import_scan(import_call *call)
{
    scan_layout layout;
    if (read_scan_layout(call, 0, &layout))
        scan(call, &layout, call->inputs, call->outputs);
}

static wk_tensor *pad_with_rows(wk_tensor *x, int64_t count)
{
    if (!x || count == 0)
        return x;
    wk_dims shape = shape_of(x);
    shape.items[0] = count;
    return wk_cat(WK_TENSORS(x, wk_zeros(shape, WK_OPTS(wk_tensor_opts, .dtype = x->dtype))), 0);
}

/* At opset 8 all inputs have a batch axis, and each of its sequences may have its own length. */
static void import_batched_scan(import_call *call)
{
    scan_layout layout;
    if (!read_scan_layout(call, 1, &layout))
        return;
    int count = call->input_count - 1;
    int64_t batch = wk_size(call->inputs[count], 0), longest = wk_size(call->inputs[count], 1);
    int_list lengths = ints_input(call, 0);
    wk_tensor **inputs =
        scope_allocate((size_t)count + (size_t)call->output_count, sizeof(wk_tensor *));
    wk_tensor **results =
        failed() ? NULL
                 : scope_allocate((size_t)batch, (size_t)call->output_count * sizeof(wk_tensor *));
    if (!inputs || !results)
        return;
    wk_tensor **outputs = inputs + count;
    for (int64_t item = 0; item < batch && !failed(); item++) {
        int64_t length = item < lengths.count ? lengths.items[item] : longest;
        for (int i = 0; i < count; i++) {
            inputs[i] = wk_select(call->inputs[i + 1], 0, item);
            inputs[i] = i < layout.state_count ? inputs[i] : wk_narrow(inputs[i], 0, 0, length);
        }
        scan(call, &layout, inputs, outputs);
        for (int i = 0; i < call->output_count && !failed(); i++)
            results[i * batch + item] =
                i < layout.state_count ? outputs[i] : pad_with_rows(outputs[i], longest - length);
    }
    for (int i = 0; i < call->output_count; i++)
        call->outputs[i] = wk_stack((wk_tensors){results + i * batch, batch}, 0);
}

const onnx_operator control_operators[] = {
    {"If", 1, import_if, .required_inputs = 1},
    {"Loop", 1, import_loop, .containers = ALL_INPUTS & ~(INPUT(0) | INPUT(1))},
    {"Scan", 8, import_batched_scan, .required_inputs = 0},
    {"Scan", 9, import_scan, .required_inputs = VARIADIC},
    {0},
};
