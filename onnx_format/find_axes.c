#include "onnx_format/find_axes.h"

#include <string.h>

#include "libtensor/tensor/dims.h"

/* The index of the axis of that name, which is added if it is new, or FIXED_AXIS on failure. */
static int find_or_add(axis_set *axes, const char *name, int64_t size)
{
    for (int i = 0; i < axes->count; i++) {
        if (strcmp(axes->items[i].name, name) == 0)
            return i;
    }
    if (axes->count == MAX_AXES) {
        record_error(WK_ERROR_UNSUPPORTED, "there are more than %d dynamic axes", MAX_AXES);
        return FIXED_AXIS;
    }
    axes->items[axes->count] = (dynamic_axis){name, size, .multiple = 1};
    return axes->count++;
}

static const char *first_input_with(const axis_set *axes, const tensor_spec *specs, int axis)
{
    for (int i = 0;; i++) {
        for (int d = 0; d < specs[i].rank; d++) {
            if (axes->of_input[i][d] == axis)
                return specs[i].name;
        }
    }
}

static bool add_axis(axis_set *axes, const tensor_spec *specs, int input, int dim, int64_t size)
{
    const axis_spec *spec = &specs[input].axes[dim];
    int index = axes->of_input[input][dim] = find_or_add(axes, spec->name, size);
    if (index == FIXED_AXIS)
        return false;
    dynamic_axis *axis = &axes->items[index];
    if (axis->example != size)
        return fail(WK_ERROR_SHAPE,
                    "the axis \"%s\" is %" PRId64 " in \"%s\", but %" PRId64 " in \"%s\"",
                    axis->name, axis->example, first_input_with(axes, specs, index), size,
                    specs[input].name);
    if (spec->low != UNSTATED) {
        axis->low = spec->low;
        axis->high = spec->high;
        axis->has_range = true;
    }
    if (spec->multiple != UNSTATED)
        axis->multiple = spec->multiple;
    if ((axis->has_range && (size < axis->low || size > axis->high)) || size % axis->multiple != 0)
        return fail(WK_ERROR_SHAPE,
                    "the axis \"%s\" is %" PRId64
                    " in the example, which its range or multiple rules out",
                    axis->name, size);
    return true;
}

bool find_axes(arena *memory, axis_set *axes, const tensor_spec *specs, wk_tensors examples)
{
    axes->count = 0;
    axes->of_input = arena_allocate(memory, (size_t)examples.count, sizeof *axes->of_input);
    for (int i = 0;
         i < examples.count && !failed() && check_spec_fits(&specs[i], shape_of(examples.items[i]));
         i++) {
        for (int d = 0; d < WK_MAX_DIMS; d++) {
            axes->of_input[i][d] = FIXED_AXIS;
            if (d < specs[i].rank && specs[i].axes[d].name &&
                !add_axis(axes, specs, i, d, examples.items[i]->sizes[d]))
                return false;
        }
    }
    for (dynamic_axis *axis = axes->items; axis < axes->items + axes->count; axis++) {
        axis->low = ceil_div(axis->low, axis->multiple) * axis->multiple;
        axis->high -= axis->high % axis->multiple;
    }
    return !failed();
}
