/* Which elements each result of a resize is made from, and with what weights. */
#include <math.h>

#include "libtensor/ops/resample.h"

/* Result i lies at (i + shift) * numerator / denominator + offset in the input. */
typedef struct resize_mapping {
    double shift, numerator, denominator, offset;
} resize_mapping;

static int64_t result_count(const resize_attrs *attrs, int axis)
{
    return attrs->output_size.items[axis].concrete;
}

double resize_scale(const resize_attrs *attrs, int axis, int64_t size)
{
    double scale = attrs->axes[axis].scale;
    bool copied =
        attrs->copies_kept_sizes && result_count(attrs, axis) == size && size > 1 && scale > 1;
    return copied ? 0 : scale;
}

static resize_mapping resize_mapping_of(const resize_attrs *attrs, int axis, int64_t size)
{
    const resize_axis *along = &attrs->axes[axis];
    double from = (double)size, count = (double)result_count(attrs, axis);
    double scale = resize_scale(attrs, axis, size);
    double to = scale ? scale * from : count; /* before it was rounded down */
    resize_mapping plain =
        scale ? (resize_mapping){0, 1, scale, 0} : (resize_mapping){0, from, to, 0};
    resize_mapping centred = {0.5, plain.numerator, plain.denominator, -0.5};
    switch (attrs->coordinates) {
    case RESIZE_HALF_PIXEL_SYMMETRIC:
        centred.offset += from / 2 * (1 - count / to);
        return centred;
    case RESIZE_PYTORCH_HALF_PIXEL:
        return count > 1 ? centred : (resize_mapping){0, 0, 1, 0};
    case RESIZE_ALIGN_CORNERS:
        return (resize_mapping){0, from - 1, count > 1 ? to - 1 : 1, 0};
    case RESIZE_ASYMMETRIC:
        return plain;
    case RESIZE_TF_HALF_PIXEL_FOR_NN:
        plain.shift = 0.5;
        return plain;
    case RESIZE_TF_CROP_AND_RESIZE:
        return (resize_mapping){count > 1 ? 0 : 0.5,
                                (along->crop_end - along->crop_start) * (from - 1),
                                count > 1 ? to - 1 : 1, along->crop_start * (from - 1)};
    default:
        return centred;
    }
}

static double source_coordinate(const resize_attrs *attrs, int axis, int64_t size, int64_t place)
{
    resize_mapping map = resize_mapping_of(attrs, axis, size);
    double shifted = (double)place + map.shift;
    if (attrs->float32_coordinates)
        return (float)shifted * (float)(map.numerator / map.denominator) + map.offset;
    return shifted * map.numerator / map.denominator + map.offset;
}

static double rounded(double coordinate, resize_rounding rounding)
{
    switch (rounding) {
    case RESIZE_ROUND_PREFER_FLOOR:
        return ceil(coordinate - 0.5);
    case RESIZE_ROUND_PREFER_CEIL:
        return floor(coordinate + 0.5);
    case RESIZE_FLOOR:
        return floor(coordinate);
    default:
        return ceil(coordinate);
    }
}

static int64_t clamped_index(double index, int64_t size)
{
    return (int64_t)fmin(fmax(index, 0), (double)(size - 1));
}

/* How much wider than usual the filter is. */
static double widening(const resize_attrs *attrs, int axis, int64_t size)
{
    double scale = attrs->axes[axis].scale;
    scale = scale ? scale : (double)result_count(attrs, axis) / (double)size;
    return attrs->antialias && scale < 1 ? 1 / scale : 1;
}

static double filter_radius(const resize_attrs *attrs, int axis, int64_t size)
{
    return (attrs->filter == RESIZE_CUBIC ? 2 : 1) * widening(attrs, axis, size);
}

int64_t resize_window_limit(const resize_attrs *attrs, int axis, int64_t size)
{
    if (attrs->filter == RESIZE_NEAREST)
        return 1;
    return (int64_t)fmin(ceil(2 * filter_radius(attrs, axis, size)), (double)size);
}

/* Keys' cubic convolution. */
static double cubic_weight(double distance, double coefficient)
{
    double d = fabs(distance);
    if (d <= 1)
        return ((coefficient + 2) * d - (coefficient + 3)) * d * d + 1;
    return d < 2 ? (((d - 5) * d + 8) * d - 4) * coefficient : 0;
}

axis_window resize_window(const resize_attrs *attrs, int axis, int64_t size, int64_t place,
                          double *weights)
{
    double center = source_coordinate(attrs, axis, size, place);
    if (attrs->coordinates == RESIZE_TF_CROP_AND_RESIZE &&
        !(center >= 0 && center <= (double)(size - 1)))
        return (axis_window){0, 0, 1};
    if (attrs->filter == RESIZE_NEAREST) {
        weights[0] = 1;
        return (axis_window){clamped_index(rounded(center, attrs->rounding), size), 1, 1};
    }
    double width = widening(attrs, axis, size), radius = filter_radius(attrs, axis, size);
    double lowest = floor(center - radius) + 1, total = 0;
    int64_t taps = (int64_t)ceil(2 * radius), first = clamped_index(lowest, size), count = 0;
    for (int64_t k = 0; k < taps; k++) {
        /* A tap outside the input reads its edge. */
        double index = lowest + (double)k, distance = fabs(index - center) / width;
        int64_t slot = clamped_index(index, size) - first;
        if (slot == count)
            weights[count++] = 0;
        if (attrs->exclude_outside && index != (double)(first + slot))
            continue;
        double weight = attrs->filter == RESIZE_CUBIC
                            ? cubic_weight(distance, attrs->cubic_coefficient)
                            : fmax(1 - distance, 0);
        weights[slot] += weight;
        total += weight;
    }
    return (axis_window){first, count,
                         (attrs->antialias || attrs->exclude_outside) && total != 0 ? total : 1};
}
