#include "libtensor/ops/resample.h"

#include <math.h>

#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/on_demand.h"
#include "onnx_import/operators/quantize.h"
#include "onnx_import/operators/tensors.h"
#include "onnx_import/operators/window.h"

/* A resize of any of a tensor's dimensions. */
typedef struct resize_request {
    resize_attrs method; /* all but the sizes and the axes */
    extents sizes;
    resize_axis dims[WK_MAX_DIMS];
    bool ceil_when_shrinking; /* the nearest mode before opset 11 */
} resize_request;

static resize_request unchanged_sizes(const wk_tensor *x, resize_attrs method)
{
    resize_request request = {.method = method, .sizes = extents_of(x)};
    for (int dim = 0; dim < WK_MAX_DIMS; dim++)
        request.dims[dim].crop_end = 1;
    return request;
}

/* Resizing a dimension to its own size changes nothing, except in one mode. */
static bool is_resized(const resize_request *request, const wk_tensor *x, int dim)
{
    const resize_axis *along = &request->dims[dim];
    extent size = request->sizes.items[dim], own = extent_of(x, dim);
    if ((along->scale != 0 && along->scale != 1) || along->crop_start != 0 || along->crop_end != 1)
        return true;
    if (request->method.coordinates == RESIZE_TF_HALF_PIXEL_FOR_NN)
        return read_extent(extent_is_equal(size, own), NULL) == 0;
    return !extent_same(size, own);
}

/* Resizes the spatial dimensions of `x` as the request has it for those from `first` on. */
static wk_tensor *resize_spatial(const resize_request *request, wk_tensor *x, int first, int axes)
{
    resize_attrs attrs = request->method;
    attrs.output_size = extents_part(request->sizes, first, first + axes);
    for (int axis = 0; axis < axes; axis++)
        attrs.axes[axis] = request->dims[first + axis];
    if (request->ceil_when_shrinking && request->dims[first].scale < 1)
        attrs.rounding = RESIZE_CEIL;
    return failed() ? NULL : apply(with_resize_kernels(&resize_op), INPUTS(x), &attrs);
}

static wk_tensor *resize_one_dim(const resize_request *request, wk_tensor *x, int dim)
{
    extent size = extent_of(x, dim);
    if (!is_floating(x->dtype)) {
        /* Only the nearest mode comes here. Choosing by place keeps every integer exact. */
        wk_tensor *places = wk_to(positions_below(size), WK_FLOAT64);
        places = resize_spatial(request, laid_along(places, 2, 3), dim, 1);
        return wk_index_select(x, dim, wk_to(wk_flatten(places, 0, -1), WK_INT64));
    }
    extents shape = extents_of(x);
    extents lines =
        EXTENTS(extents_product(shape, 0, dim), size, extents_product(shape, dim + 1, shape.count));
    wk_tensor *y = resize_spatial(request, wk_transpose(reshape_to(x, lines), 1, 2), dim, 1);
    shape.items[dim] = request->sizes.items[dim];
    return reshape_to(wk_transpose(y, 1, 2), shape);
}

/* Whether one call of the op can serve all the spatial dimensions of `x`. */
static bool resizes_at_once(const resize_request *request, const wk_tensor *x)
{
    /* This mode would shift the dimensions that keep their size. */
    return x->rank > 2 && x->rank <= 2 + MAX_SPATIAL_AXES && is_floating(x->dtype) &&
           request->method.coordinates != RESIZE_TF_HALF_PIXEL_FOR_NN &&
           !request->ceil_when_shrinking && !is_resized(request, x, 0);
}

static wk_tensor *resize_any_dims(const resize_request *request, wk_tensor *x)
{
    if (failed())
        return NULL;
    if (resizes_at_once(request, x) && !is_resized(request, x, 1))
        return resize_spatial(request, x, 2, x->rank - 2);
    if (resizes_at_once(request, x) && x->rank == 4 && !is_resized(request, x, 3)) {
        wk_tensor *y = resize_spatial(request, wk_permute(x, WK_DIMS(0, 3, 1, 2)), 1, 2);
        return wk_permute(y, WK_DIMS(0, 2, 3, 1));
    }
    for (int dim = 0; dim < request->sizes.count && !failed(); dim++)
        x = is_resized(request, x, dim) ? resize_one_dim(request, x, dim) : x;
    return x;
}

static wk_tensor *resize_any_dtype(const resize_request *request, wk_tensor *x)
{
    if (is_floating(x->dtype) || request->method.filter == RESIZE_NEAREST)
        return resize_any_dims(request, x);
    return quantized_levels(resize_any_dims(request, wk_to(x, WK_FLOAT64)), NULL, x->dtype);
}

static bool check_scale(const resize_request *request, int dim, double scale)
{
    double size = floor(scale * (double)request->sizes.items[dim].concrete);
    return (scale > 0 && size <= INT32_MAX) ||
           fail(WK_ERROR_ARGUMENT, "the scale %g gives dimension %d the size %g", scale, dim, size);
}

static void read_scales(resize_request *request, wk_dims dims, real_list scales)
{
    if (!check_list_length(scales.count, dims.count, "scales"))
        return;
    /* A scale such as 1/3 gives the sizes and ties that were meant only when rounded as it was. */
    request->method.float32_coordinates = request->method.filter == RESIZE_NEAREST;
    request->method.float32_sizes = true;
    for (int i = 0; i < dims.count; i++) {
        int dim = (int)dims.items[i];
        if (scales.items[i] == 1 || !check_scale(request, dim, scales.items[i]))
            continue;
        request->dims[dim].scale = scales.items[i];
        request->sizes.items[dim] =
            scaled_extent(request->sizes.items[dim], scales.items[i], WK_FLOAT32);
    }
}

/* One scale serves all the dimensions. It is an attribute, so their sizes must be read. */
static void keep_aspect_ratio(resize_request *request, wk_dims dims, extents sizes,
                              bool fits_inside)
{
    double common = fits_inside ? INFINITY : 0, own[WK_MAX_DIMS];
    for (int i = 0; i < dims.count; i++) {
        own[i] = (double)read_extent(request->sizes.items[dims.items[i]], NULL);
        double ratio = (double)read_extent(sizes.items[i], NULL) / own[i];
        common = fits_inside ? fmin(common, ratio) : fmax(common, ratio);
    }
    for (int i = 0; i < dims.count && check_scale(request, (int)dims.items[i], common); i++) {
        request->dims[dims.items[i]].scale = common;
        request->sizes.items[dims.items[i]] = fixed_extent((int64_t)round(common * own[i]));
    }
}

static void read_sizes(const import_call *call, resize_request *request, wk_dims dims,
                       extents sizes)
{
    enum {
        STRETCH,
        NOT_LARGER,
        NOT_SMALLER
    };
    int policy = choice_attribute(call, "keep_aspect_ratio_policy",
                                  CHOICES("stretch", "not_larger", "not_smaller"));
    if (!check_list_length(sizes.count, dims.count, "sizes"))
        return;
    for (int i = 0; policy == STRETCH && i < dims.count; i++)
        request->sizes.items[dims.items[i]] = sizes.items[i];
    if (policy != STRETCH)
        keep_aspect_ratio(request, dims, sizes, policy == NOT_LARGER);
}

static void read_crop(resize_request *request, wk_dims dims, real_list roi)
{
    if (roi.count == 0 || !check_list_length(roi.count, 2 * dims.count, "roi"))
        return;
    for (int i = 0; i < dims.count; i++) {
        request->dims[dims.items[i]].crop_start = roi.items[i];
        request->dims[dims.items[i]].crop_end = roi.items[dims.count + i];
    }
}

static wk_dims resized_dims(const import_call *call)
{
    return axes_or_all(ints_attribute(call, "axes"), call->inputs[0]->rank);
}

/* The choices are in the order of the enums. */
static resize_attrs resize_method(const import_call *call)
{
    return (resize_attrs){
        .filter =
            (resize_filter)choice_attribute(call, "mode", CHOICES("nearest", "linear", "cubic")),
        .coordinates = (resize_coordinates)choice_attribute(
            call, "coordinate_transformation_mode",
            CHOICES("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
                    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize")),
        .rounding = (resize_rounding)choice_attribute(
            call, "nearest_mode",
            CHOICES("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
        .cubic_coefficient = real_attribute(call, "cubic_coeff_a", -0.75),
        .exclude_outside = int_attribute(call, "exclude_outside", 0) != 0,
        .antialias = int_attribute(call, "antialias", 0) != 0,
    };
}

/* Fills the results of a crop that lie outside the input. */
static wk_tensor *extrapolated(const import_call *call, resize_request request, wk_tensor *y)
{
    wk_tensor *x = call->inputs[0];
    double value = real_attribute(call, "extrapolation_value", 0);
    if (value == 0 && is_floating(x->dtype))
        return y;
    request.method.filter = RESIZE_NEAREST;
    wk_tensor *inside =
        resize_any_dims(&request, wk_ones_like(x, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT32)));
    return wk_masked_fill(y, wk_eq(inside, wk_scalar(0)), value);
}

static void import_resize(import_call *call)
{
    resize_request request = unchanged_sizes(call->inputs[0], resize_method(call));
    wk_dims dims = resized_dims(call);
    real_list scales = reals_input(call, 2);
    extents sizes = extents_input(call, 3, NO_EXTENTS);
    if ((scales.count == 0) == (sizes.count == 0))
        record_error(WK_ERROR_ARGUMENT, "exactly one of scales and sizes must be given");
    else if (scales.count)
        read_scales(&request, dims, scales);
    else
        read_sizes(call, &request, dims, sizes);
    bool crops = request.method.coordinates == RESIZE_TF_CROP_AND_RESIZE;
    if (crops)
        read_crop(&request, dims, reals_input(call, 1));
    /* The corners are those of the result, as in ONNX Runtime and PyTorch. Only onnx's reference
     * code puts them at a fractional length. */
    if (crops || request.method.coordinates == RESIZE_ALIGN_CORNERS) {
        request.method.float32_coordinates = false;
        for (int dim = 0; dim < WK_MAX_DIMS; dim++)
            request.dims[dim].scale = 0;
    }
    wk_tensor *y = resize_any_dtype(&request, call->inputs[0]);
    call->outputs[0] = crops ? extrapolated(call, request, y) : y;
}

static void upsample(import_call *call, real_list scales)
{
    bool linear = choice_attribute(call, "mode", CHOICES("nearest", "linear", "bilinear")) != 0;
    resize_request request = unchanged_sizes(
        call->inputs[0], (resize_attrs){.filter = linear ? RESIZE_LINEAR : RESIZE_NEAREST,
                                        .coordinates = RESIZE_ASYMMETRIC,
                                        .rounding = RESIZE_FLOOR});
    read_scales(&request, resized_dims(call), scales);
    for (int64_t i = 0; i < scales.count; i++)
        request.ceil_when_shrinking |= !linear && scales.items[i] < 1;
    call->outputs[0] = resize_any_dtype(&request, call->inputs[0]);
}

static void import_upsample_1(import_call *call)
{
    const float scales[] = {1, 1, (float)real_attribute(call, "height_scale", 1),
                            (float)real_attribute(call, "width_scale", 1)};
    /* Files of this age have either form. */
    if (has_attribute(call, "scales"))
        upsample(call, reals_attribute(call, "scales"));
    else if (require_attribute(call, "height_scale") && require_attribute(call, "width_scale"))
        upsample(call, (real_list){scales, COUNT_OF(scales)});
}

static void import_upsample_7(import_call *call)
{
    upsample(call, reals_attribute(call, "scales"));
}

static void import_upsample_9(import_call *call)
{
    upsample(call, reals_input(call, 1));
}

static void import_grid_sample(import_call *call)
{
    static const wk_interpolation modes[] = {WK_INTERPOLATE_BILINEAR, WK_INTERPOLATE_NEAREST,
                                             WK_INTERPOLATE_BICUBIC};
    wk_tensor *x = call->inputs[0], *grid = call->inputs[1];
    int mode = choice_attribute(call, "mode",
                                call->opset < 20 ? CHOICES("bilinear", "nearest", "bicubic")
                                                 : CHOICES("linear", "nearest", "cubic"));
    int padding = choice_attribute(call, "padding_mode", CHOICES("zeros", "border", "reflection"));
    wk_dtype dtype = x->dtype == grid->dtype ? x->dtype : WK_FLOAT64;
    wk_tensor *y = wk_grid_sample(
        wk_to(x, dtype), wk_to(grid, dtype),
        WK_OPTS(wk_grid_sample_opts, .mode = modes[mode], .padding_mode = (wk_grid_padding)padding,
                .align_corners = int_attribute(call, "align_corners", 0) != 0));
    call->outputs[0] = wk_type_as(y, x);
}

static void import_affine_grid(import_call *call)
{
    call->outputs[0] = wk_affine_grid_dynamic(call->inputs[0], call->inputs[1],
                                              int_attribute(call, "align_corners", 0) != 0);
}

const onnx_operator resample_operators[] = {
    {"Upsample", 1, import_upsample_1, 1, .passes_on = INPUT(0)},
    {"Upsample", 7, import_upsample_7, 1, .passes_on = INPUT(0)},
    {"Upsample", 9, import_upsample_9, 2, .passes_on = INPUT(0)},
    {"Resize", 10, import_upsample_9, 2, .passes_on = INPUT(0)},
    {"Resize", 11, import_resize, 1, .passes_on = INPUT(0)},
    {"GridSample", 16, import_grid_sample, 2, .passes_on = INPUT(0)},
    {"AffineGrid", 20, import_affine_grid, .required_inputs = 2},
    {0},
};
