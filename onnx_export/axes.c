#include "onnx_export/axes.h"

#include <string.h>

#include "libtensor/base/scope.h"
#include "libtensor/base/text.h"
#include "libtensor/tensor/dims.h"

enum {
    DEFAULT_REACH = 8,
    SIZES_ALONE = 10,
    CORNERS_AN_AXIS = 2,
    POINTS_TOGETHER = 6,
    DENSE_RUN = 64
};

/* After strides, or padding to a multiple, a size can stay the same for all small inputs. */
static const int64_t far_sizes[] = {67, 257, 1021};

static int find_axis(const axis_set *axes, const char *name)
{
    for (int i = 0; i < axes->count; i++) {
        if (strcmp(axes->items[i].name, name) == 0)
            return i;
    }
    return FIXED_AXIS;
}

int axis_at(const axis_set *axes, int input, int dim)
{
    const tensor_spec *spec = &axes->specs[input];
    return dim < spec->rank && spec->axes[dim].name ? find_axis(axes, spec->axes[dim].name)
                                                    : FIXED_AXIS;
}

static bool add_axis(axis_set *axes, int input, int dim, int64_t size)
{
    const axis_spec *spec = &axes->specs[input].axes[dim];
    int index = find_axis(axes, spec->name);
    if (index == FIXED_AXIS) {
        if (axes->count == MAX_AXES)
            return fail(WK_ERROR_UNSUPPORTED, "there are more than %d dynamic axes", MAX_AXES);
        index = axes->count++;
        axes->items[index] = (dynamic_axis){
            spec->name, input, dim, size, size > 0, DEFAULT_REACH * max_int64(size, 1), 1, true};
    }
    dynamic_axis *axis = &axes->items[index];
    if (axis->example != size)
        return fail(WK_ERROR_SHAPE,
                    "the axis \"%s\" is %" PRId64 " in \"%s\", but %" PRId64 " in \"%s\"",
                    axis->name, axis->example, axes->specs[axis->input].name, size,
                    axes->specs[input].name);
    if (spec->low != UNSTATED) {
        axis->low = spec->low;
        axis->high = spec->high;
        axis->is_open = false;
    }
    if (spec->multiple != UNSTATED)
        axis->multiple = spec->multiple;
    if (size < axis->low || size > axis->high || size % axis->multiple != 0)
        return fail(WK_ERROR_SHAPE,
                    "the axis \"%s\" is %" PRId64
                    " in the example, which its range or multiple rules out",
                    axis->name, size);
    return true;
}

bool find_axes(axis_set *axes, const tensor_spec *specs, wk_tensors examples)
{
    axes->specs = specs;
    for (int i = 0; i < examples.count; i++) {
        const wk_tensor *x = examples.items[i];
        if (!check_spec_fits(&specs[i], shape_of(x)))
            return false;
        for (int d = 0; d < specs[i].rank; d++) {
            if (specs[i].axes[d].name && !add_axis(axes, i, d, x->sizes[d]))
                return false;
        }
    }
    for (dynamic_axis *axis = axes->items; axis < axes->items + axes->count; axis++) {
        axis->low = ceil_div(axis->low, axis->multiple) * axis->multiple;
        axis->high -= axis->high % axis->multiple;
    }
    return true;
}

/* The size `steps` multiples after `from`, wrapped around into the axis's range. */
static int64_t size_after(const dynamic_axis *axis, int64_t from, int64_t steps)
{
    int64_t choices = (axis->high - axis->low) / axis->multiple + 1;
    return axis->low + ((from - axis->low) / axis->multiple + steps) % choices * axis->multiple;
}

/* Whole multiples of the example serve a model that needs multiples and does not say so. */
static int64_t size_alone(const dynamic_axis *axis, int choice)
{
    int64_t example = axis->example / axis->multiple;
    const int64_t steps[] = {1, 2, example + 3, example, 2 * example, 4 * example};
    if (choice < COUNT_OF(steps))
        return size_after(axis, axis->example, steps[choice]);
    choice -= COUNT_OF(steps);
    if (choice < 2)
        return size_after(axis, axis->low, choice);
    return choice == 2 ? axis->high : max_int64(axis->high - axis->multiple, axis->low);
}

static int64_t size_together(const dynamic_axis *axis, int index, int choice)
{
    static const int64_t primes[] = {3, 5, 7, 11, 13, 17, 19, 23, 29, 31, 37};
    if (choice < 2)
        return choice == 0 ? axis->low : axis->high;
    if (choice == 2)
        return size_after(axis, axis->example, axis->example / axis->multiple * (1 + index % 5));
    return size_after(axis, axis->example,
                      primes[(index * choice + choice) % COUNT_OF(primes)] + index);
}

/* The first point is the example's, so that no other repeats it. */
static void add_point(probe_point *points, int *count, const probe_point *point)
{
    for (int i = 0; i < *count; i++) {
        if (memcmp(&points[i], point, sizeof *point) == 0)
            return;
    }
    points[(*count)++] = *point;
}

/* One axis at one end of its range, and the others at the opposite end. */
static void add_corners(const axis_set *axes, int index, probe_point *points, int *count)
{
    for (int corner = 0; corner < CORNERS_AN_AXIS; corner++) {
        probe_point point = points[0];
        for (int i = 0; i < axes->count; i++)
            point.sizes[i] = (i == index) == corner ? axes->items[i].high : axes->items[i].low;
        add_point(points, count, &point);
    }
}

static void add_points_alone(const axis_set *axes, int index, bool dense, bool far,
                             probe_point *points, int *count)
{
    const dynamic_axis *axis = &axes->items[index];
    probe_point point = points[0];
    int64_t *size = &point.sizes[index], unit = max_int64(axis->example, axis->multiple);
    far &= axis->is_open;
    for (int choice = 0; choice < SIZES_ALONE; choice++) {
        *size = size_alone(axis, choice);
        add_point(points, count, &point);
    }
    for (int step = 0; dense && step < DENSE_RUN; step++) {
        *size = far ? axis->example + step * axis->multiple : size_after(axis, axis->example, step);
        add_point(points, count, &point);
    }
    for (int i = 0; far && i < COUNT_OF(far_sizes); i++) {
        *size = ceil_div(far_sizes[i], unit) * unit;
        if (*size > axis->high)
            add_point(points, count, &point);
    }
}

probe_point *choose_probe_points(const axis_set *axes, bool dense, bool far, int *count)
{
    int alone = SIZES_ALONE + DENSE_RUN + COUNT_OF(far_sizes);
    probe_point *points = scope_allocate((size_t)axes->count * (size_t)(alone + CORNERS_AN_AXIS) +
                                             POINTS_TOGETHER + 1,
                                         sizeof *points);
    *count = 0;
    if (!points)
        return NULL;
    for (int i = 0; i < axes->count; i++)
        points[0].sizes[i] = axes->items[i].example;
    int total = 1;
    for (int i = 0; i < axes->count; i++) {
        add_points_alone(axes, i, dense, far, points, &total);
        add_corners(axes, i, points, &total);
    }
    for (int choice = 0; choice < POINTS_TOGETHER && axes->count > 1; choice++) {
        probe_point point = points[0];
        for (int i = 0; i < axes->count; i++)
            point.sizes[i] = size_together(&axes->items[i], i, choice);
        add_point(points, &total, &point);
    }
    *count = total - 1;
    return points + 1;
}

bool shift_together(const axis_set *axes, int first, int second, int64_t steps, probe_point *point)
{
    const dynamic_axis *a = &axes->items[first], *b = &axes->items[second];
    int64_t amount = steps * max_int64(a->multiple, b->multiple);
    point->sizes[first] += amount;
    point->sizes[second] += amount;
    return amount % a->multiple == 0 && amount % b->multiple == 0 &&
           (a->is_open || point->sizes[first] <= a->high) &&
           (b->is_open || point->sizes[second] <= b->high);
}

bool is_beyond_ranges(const axis_set *axes, const probe_point *point)
{
    for (int i = 0; i < axes->count; i++) {
        if (point->sizes[i] > axes->items[i].high)
            return true;
    }
    return false;
}

const char *describe_point(const axis_set *axes, const probe_point *point)
{
    text_builder text = {0};
    for (int i = 0; i < axes->count; i++)
        text_append(&text, "%s%s=%" PRId64, i > 0 ? ", " : "at ", axes->items[i].name,
                    point->sizes[i]);
    return text_finish(&text);
}
