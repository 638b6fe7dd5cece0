/* Fourier transforms, as matrix products in float64, and the windows and filters used with them. */
#include <math.h>

#include "libtensor/ops/pad.h"
#include "libtensor/ops/size_check.h"
#include "onnx_import/operators/tensors.h"

enum {
    LARGEST_WHOLE_TRANSFORM = 512, /* a longer one is split by a factor of its length */
    LARGEST_PRIME_TRANSFORM = 8192
};

static const double full_turn = 6.283185307179586;

typedef struct complex_tensor {
    wk_tensor *real, *imaginary;
} complex_tensor;

static wk_tensor *reals_below(int64_t count)
{
    return unplaced(wk_arange(0, (double)count, 1, WK_OPTS(wk_tensor_opts, .dtype = WK_FLOAT64)));
}

/* exp(-2 pi i row column / length). */
static complex_tensor unit_roots(int64_t rows, int64_t columns, int64_t length)
{
    wk_tensor *products = wk_outer(reals_below(rows), reals_below(columns));
    wk_tensor *angles = wk_mul(products, wk_scalar(-full_turn / (double)length));
    return (complex_tensor){wk_cos(angles), wk_sin(angles)};
}

static complex_tensor complex_product(wk_tensor *(*times)(wk_tensor *, wk_tensor *),
                                      complex_tensor a, complex_tensor b)
{
    return (complex_tensor){wk_sub(times(a.real, b.real), times(a.imaginary, b.imaginary)),
                            wk_add(times(a.real, b.imaginary), times(a.imaginary, b.real))};
}

/* Reads the elements as matrices of `rows` and `columns`, and transposes each. */
static complex_tensor regrouped(complex_tensor x, int64_t rows, int64_t columns)
{
    wk_dims shape = WK_DIMS(-1, rows, columns);
    return (complex_tensor){wk_transpose(wk_reshape(x.real, shape), 1, 2),
                            wk_transpose(wk_reshape(x.imaginary, shape), 1, 2)};
}

/* The transform of each run of `length` elements, in any shape. It splits as Cooley and Tukey do.
 */
// NOLINTNEXTLINE(misc-no-recursion): each level takes the root of the length
static complex_tensor fourier_transform(complex_tensor x, int64_t length)
{
    int64_t rows =
        length > LARGEST_WHOLE_TRANSFORM && !failed() ? (int64_t)sqrt((double)length) : 1;
    while (length % rows != 0)
        rows--;
    if (rows == 1 && length > LARGEST_PRIME_TRANSFORM)
        record_error(WK_ERROR_UNSUPPORTED,
                     "the length has the prime factor %" PRId64 ", which is above %d", length,
                     LARGEST_PRIME_TRANSFORM);
    if (rows == 1)
        return complex_product(wk_matmul, x, unit_roots(length, length, length));
    int64_t columns = length / rows;
    x = fourier_transform(regrouped(x, rows, columns), rows);
    wk_dims shape = WK_DIMS(-1, columns, rows);
    x = (complex_tensor){wk_reshape(x.real, shape), wk_reshape(x.imaginary, shape)};
    x = complex_product(wk_mul, x, unit_roots(columns, rows, length));
    return regrouped(fourier_transform(regrouped(x, columns, rows), columns), rows, columns);
}

static bool check_transform_length(int64_t length, const char *name)
{
    return (length >= 1 && length <= INT32_MAX) ||
           fail(WK_ERROR_ARGUMENT, "%s is %" PRId64 ", and must be from 1 to %d", name, length,
                INT32_MAX);
}

/* Of `x` [..., samples, 1 or 2], cut or padded to `length`, as float64 [..., length, 2]. */
static wk_tensor *spectrum(wk_tensor *x, int64_t length, bool inverse)
{
    int64_t parts = wk_size(x, -1);
    if (failed() || !check_rank(x, 2, WK_MAX_DIMS, "the signal") ||
        !check_transform_length(length, "the length"))
        return NULL;
    if (parts != 1 && parts != 2)
        return fail_null(WK_ERROR_SHAPE, "the last size is %" PRId64 ", and must be 1 or 2", parts);
    extents shape = extents_of(x);
    shape.items[x->rank - 2] = fixed_extent(length);
    shape.items[x->rank - 1] = fixed_extent(2);
    x = wk_to(x, WK_FLOAT64);
    x = x ? pad_to_shape(x, shape) : NULL;
    /* The inverse is the same transform with the two parts exchanged. */
    complex_tensor y = {wk_select(x, -1, inverse), wk_select(x, -1, !inverse)};
    y = fourier_transform(y, length);
    wk_tensors pair = inverse ? WK_TENSORS(y.imaginary, y.real) : WK_TENSORS(y.real, y.imaginary);
    x = reshape_to(wk_stack(pair, -1), shape);
    return inverse ? wk_div(x, wk_scalar_int(length)) : x;
}

static wk_tensor *lower_half(wk_tensor *frequencies, int64_t length)
{
    return wk_slice(frequencies, -2, 0, length / 2 + 1, 1);
}

/* The real signal whose spectrum starts with `x`. A frequency with a mirror image counts twice. */
static wk_tensor *real_signal(wk_tensor *x, int64_t length)
{
    x = wk_to(lower_half(x, length), WK_FLOAT64);
    wk_tensor *doubled = wk_mul(positions_along(x, -2), wk_scalar_int(2));
    wk_tensor *mirrored = wk_ne(wk_remainder(doubled, wk_scalar_int(length)), wk_scalar(0));
    x = wk_where(wk_unsqueeze(mirrored, 1), wk_add(x, x), x);
    return wk_narrow(spectrum(x, length, true), -1, 0, 1);
}

static void import_dft(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int axis = checked_axis(
        call->opset < 20 ? int_attribute(call, "axis", 1) : int_input(call, 2, -2), x->rank);
    if (axis >= x->rank - 1)
        record_error(WK_ERROR_SHAPE, "the last dimension of %s holds parts, not samples",
                     SHAPE_TEXT(x));
    bool inverse = int_attribute(call, "inverse", 0) != 0,
         onesided = int_attribute(call, "onesided", 0) != 0;
    int64_t samples = call->inputs[1] ? 0 : min_int64(wk_size(x, axis), INT32_MAX + 1LL);
    int64_t length = int_input(call, 1, inverse && onesided ? 2 * (samples - 1) : samples);
    wk_tensor *y = wk_transpose(x, axis, -2);
    y = inverse && onesided ? real_signal(y, length) : spectrum(y, length, inverse);
    y = onesided && !inverse ? lower_half(y, length) : y;
    call->outputs[0] = wk_type_as(wk_transpose(y, axis, -2), x);
}

static void import_stft(import_call *call)
{
    wk_tensor *signal = call->inputs[0], *window = call->inputs[2];
    /* PyTorch leaves out the last dimension of a real signal. */
    wk_tensor *x = wk_to(signal->rank == 2 ? wk_unsqueeze(signal, 2) : signal, WK_FLOAT64);
    int64_t length = call->inputs[3] ? int_input(call, 3, 0)
                     : window        ? wk_numel(window)
                                     : wk_size(x, 1);
    if (failed() || !check_rank(x, 3, 3, "the signal") ||
        !check_extents(window, EXTENTS(fixed_extent(length)), "the window"))
        return;
    wk_tensor *frames = wk_unfold_dynamic(x, 1, wk_scalar_int(length), call->inputs[1]);
    wk_tensor *y =
        spectrum(wk_transpose(window ? wk_mul(frames, window) : frames, 2, 3), length, false);
    call->outputs[0] =
        wk_type_as(int_attribute(call, "onesided", 1) ? lower_half(y, length) : y, signal);
}

/* The row's details are the factors of cos(0), cos(angle) and cos(2 angle). */
static void import_cosine_window(import_call *call)
{
    const double *factors = call->row->details;
    extent size = extent_input(call, 0, fixed_extent(0));
    wk_tensor *period =
        extent_tensor(extent_plus(size, int_attribute(call, "periodic", 1) ? 0 : -1));
    wk_tensor *turns = wk_div(wk_to(positions_below(size), WK_FLOAT64), period);
    wk_tensor *y = wk_scalar(factors[0]);
    for (int order = 1; order <= 2; order++) {
        wk_tensor *wave = wk_cos(wk_mul(turns, wk_scalar(order * full_turn)));
        y = wk_add(y, wk_mul(wave, wk_scalar(factors[order])));
    }
    call->outputs[0] =
        wk_to(y, named_result_dtype(call, dtype_attribute(call, "output_datatype", WK_FLOAT32)));
}

static double mel_of(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

/* The frequency bins at which the triangles of `bands` filters have their corners. */
static wk_tensor *mel_corners(const import_call *call, int64_t bands, int64_t length)
{
    double lowest = mel_of(real_input(call, 3, 0)), highest = mel_of(real_input(call, 4, 0));
    wk_tensor *steps =
        wk_mul(reals_below(bands + 2), wk_scalar((highest - lowest) / (double)(bands + 2)));
    wk_tensor *exponents = wk_div(wk_add(steps, wk_scalar(lowest)), wk_scalar(2595));
    wk_tensor *hertz =
        wk_mul(wk_sub(wk_pow(wk_scalar(10), exponents), wk_scalar(1)), wk_scalar(700));
    return wk_floor(
        wk_div(wk_mul(hertz, wk_scalar_int(length + 1)), wk_scalar(real_input(call, 2, 1))));
}

static void import_mel_weight_matrix(import_call *call)
{
    int64_t bands = int_input(call, 0, 0), length = int_input(call, 1, 0);
    if (!check_transform_length(bands, "num_mel_bins") ||
        !check_transform_length(length, "dft_length"))
        return;
    wk_tensor *corners = mel_corners(call, bands, length), *peaks = wk_narrow(corners, 0, 1, bands);
    wk_tensor *past_peak = wk_sub(wk_unsqueeze(reals_below(length / 2 + 1), 1), peaks);
    wk_tensor *widths =
        wk_where(wk_lt(past_peak, wk_scalar(0)), wk_sub(peaks, wk_narrow(corners, 0, 0, bands)),
                 wk_sub(wk_narrow(corners, 0, 2, bands), peaks));
    wk_tensor *fall = wk_div(wk_abs(past_peak), wk_clamp(widths, wk_scalar(1), NULL));
    call->outputs[0] =
        wk_to(wk_relu(wk_sub(wk_scalar(1), fall)),
              named_result_dtype(call, dtype_attribute(call, "output_datatype", WK_FLOAT32)));
}

static const double hann_factors[] = {0.5, -0.5, 0};
static const double hamming_factors[] = {25.0 / 46, -21.0 / 46, 0};
static const double blackman_factors[] = {0.42, -0.5, 0.08};

const onnx_operator signal_operators[] = {
    {"DFT", 17, import_dft, 1, .passes_on = INPUT(0)},
    {"STFT", 17, import_stft, .required_inputs = 2},
    {"HannWindow", 17, import_cosine_window, 1, .details = hann_factors},
    {"HammingWindow", 17, import_cosine_window, 1, .details = hamming_factors},
    {"BlackmanWindow", 17, import_cosine_window, 1, .details = blackman_factors},
    {"MelWeightMatrix", 17, import_mel_weight_matrix, .required_inputs = 5},
    {0},
};
