/* The host finds a resize's windows, since their ties need float64, and hands them over in a table.
 */
#include "libtensor/ops/resample.h"

#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/vulkan/kernels/boxes.h"
#include "libtensor/vulkan/kernels/moves.h"

/* How a row of the table starts. The weights follow. */
typedef struct row_head {
    int32_t first, count;
} row_head;

/* One axis of a resize. The backward op has a row for each item of the resize's input, with the
 * windows that hold it. */
typedef struct axis_table {
    const resize_attrs *attrs;
    int axis;
    bool is_backward;
    int64_t size, places; /* before and after the resize */
    wk_dtype dtype;       /* of the weights */
    double *window;
    row_head *heads;
    int64_t rows, most_taps, row_bytes;
} axis_table;

static void find_heads(axis_table *table)
{
    for (int32_t place = 0; place < table->places; place++) {
        axis_window window =
            resize_window(table->attrs, table->axis, table->size, place, table->window);
        if (!table->is_backward)
            table->heads[place] = (row_head){(int32_t)window.first, (int32_t)window.count};
        for (int64_t k = 0; table->is_backward && k < window.count; k++) {
            row_head *holders = &table->heads[window.first + k];
            holders->first = holders->count ? holders->first : place;
            holders->count = place - holders->first + 1;
        }
    }
    for (int64_t row = 0; row < table->rows; row++)
        table->most_taps = max_int64(table->most_taps, table->heads[row].count);
}

static axis_table measure_axis(const op_call *call, int axis)
{
    const resize_attrs *attrs = call->attrs;
    bool is_backward = call->op == &resize_backward_op;
    const wk_tensor *x = call->inputs[0], *y = call->outputs[0];
    axis_table table = {attrs,
                        axis,
                        is_backward,
                        (is_backward ? y : x)->sizes[2 + axis],
                        (is_backward ? x : y)->sizes[2 + axis],
                        widened_dtype(x->dtype),
                        .rows = y->sizes[2 + axis]};
    table.window =
        scope_allocate((size_t)resize_window_limit(attrs, axis, table.size), sizeof(double));
    table.heads = scope_allocate((size_t)table.rows, sizeof(row_head));
    if (table.window && table.heads)
        find_heads(&table);
    int64_t weights = attrs->filter == RESIZE_NEAREST ? 0 : table.most_taps;
    table.row_bytes =
        (int64_t)sizeof(row_head) * (1 + ceil_div(weights * dtypes[table.dtype].size, 8));
    return table;
}

static void fill_rows(const axis_table *table, char *rows)
{
    for (int64_t row = 0; row < table->rows; row++)
        memcpy(rows + row * table->row_bytes, &table->heads[row], sizeof(row_head));
    for (int64_t place = 0; table->attrs->filter != RESIZE_NEAREST && place < table->places;
         place++) {
        axis_window window =
            resize_window(table->attrs, table->axis, table->size, place, table->window);
        for (int64_t k = 0; k < window.count; k++) {
            int64_t row = table->is_backward ? window.first + k : place;
            int64_t tap = table->is_backward ? place - table->heads[row].first : k;
            char *weights = rows + row * table->row_bytes + sizeof(row_head);
            store_real(table->dtype, weights + tap * dtypes[table->dtype].size,
                       table->window[k] / window.divisor);
        }
    }
}

static void launch_resize(gpu *device, const op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    axis_table tables[BOX_AXES];
    size_t starts[BOX_AXES], size = 0;
    int axes = x->rank - 2;
    for (int axis = 0; axis < axes; axis++) {
        tables[axis] = measure_axis(call, other_axis(x, axis));
        starts[axis] = size;
        size += (size_t)(tables[axis].rows * tables[axis].row_bytes);
    }
    char *rows = scope_allocate(size, 1);
    if (!rows || failed())
        return;
    for (int axis = 0; axis < axes; axis++)
        fill_rows(&tables[axis], rows + starts[axis]);
    address on_device = take_scratch(device, size);
    launch_upload(device, on_device, rows, size);
    box_map map = start_box_map(device, BOX_RESIZE, call->outputs[0], x);
    for (int axis = 0; axis < axes; axis++) {
        map.args.axes[axis].resize =
            (resize_axis_table){on_device + starts[axis], (uint32_t)tables[axis].row_bytes,
                                tables[axis].attrs->filter != RESIZE_NEAREST};
        map.taps[axis] = tables[axis].most_taps;
    }
    launch_boxes(device, &map);
}

static void run_resize(gpu *device, const op_call *call)
{
    wk_scope *scope = wk_scope_open();
    if (call->outputs[0]->numel > 0)
        launch_resize(device, call);
    wk_scope_close(scope);
}

const gpu_kernel resample_gpu_kernels[] = {
    {&resize_op, .run = run_resize},
    {&resize_backward_op, .run = run_resize},
    {0},
};
