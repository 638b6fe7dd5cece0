/* Telling fixed tables from learned weights by their elements. Constants are contiguous. */
#include <math.h>
#include <string.h>

#include "onnx_import/analyse/weights.h"

static const char *address_of(const wk_tensor *x, int64_t index)
{
    return (const char *)x->data + index * element_size(x);
}

static double element_at(const wk_tensor *x, int64_t index)
{
    return load_real(x->dtype, address_of(x, index));
}

int long_axes(const wk_tensor *x)
{
    int count = 0;
    for (int d = 0; d < x->rank; d++)
        count += x->sizes[d] > 1;
    return count;
}

bool is_uniform(const wk_tensor *x)
{
    return memcmp(x->data, address_of(x, 1), (size_t)((x->numel - 1) * element_size(x))) == 0;
}

/* A mask either mixes zeros and ones, or has values that make a softmax ignore their places. */
bool is_mask(const wk_tensor *x)
{
    const double masking = 1e4;
    int64_t zeros = 0, ones = 0;
    for (int64_t i = 0; i < x->numel; i++) {
        double value = element_at(x, i);
        if (value <= -masking || !isfinite(value))
            return true;
        zeros += value == 0;
        ones += value == 1;
    }
    return zeros > 0 && ones > 0 && zeros + ones == x->numel;
}

bool is_nonnegative(const wk_tensor *x)
{
    for (int64_t i = 0; i < x->numel; i++) {
        if (element_at(x, i) < 0)
            return false;
    }
    return !is_uniform(x);
}

/* Each filter passes a band, in degrees, and nothing else. */
bool is_filter_bank(const wk_tensor *x)
{
    if (!is_nonnegative(x))
        return false;
    int64_t zeros = 0, fractions = 0;
    for (int64_t i = 0; i < x->numel; i++) {
        double value = element_at(x, i);
        zeros += value == 0;
        fractions += value != floor(value);
    }
    return fractions > 0 && 2 * zeros >= x->numel;
}

/* Whether the elements from `first` on read the same backwards. */
static bool is_symmetric_from(const wk_tensor *x, int64_t first)
{
    const double tolerance = 1e-3;
    double middle = fabs(element_at(x, (first + x->numel) / 2));
    for (int64_t i = first, j = x->numel - 1; i < j; i++, j--) {
        if (!(fabs(element_at(x, i) - element_at(x, j)) <= tolerance * middle))
            return false;
    }
    return true;
}

/* It rises from its ends to its middle, symmetrically. A periodic one has a first element to spare.
 */
bool is_window(const wk_tensor *x)
{
    const int64_t shortest = 8;
    return x->numel >= shortest && long_axes(x) == 1 &&
           fabs(element_at(x, 0)) < element_at(x, x->numel / 2) / 2 &&
           (is_symmetric_from(x, 0) || is_symmetric_from(x, 1));
}

enum {
    LEAST_SAMPLES = 4,
    MOST_SAMPLES = 6
};

/* In a sinusoid, each sample's neighbours add up to the same multiple of it: twice the cosine of
 * the step. Returns that factor, NaN if there is none, and 2 for a line that is all but zero. */
static double wave_factor(const double *line, int count, double precision)
{
    const double noise = 1e-6;
    double largest = 0, products = 0, squares = 0;
    for (int i = 0; i < count; i++)
        largest = fmax(largest, fabs(line[i]));
    if (largest < noise)
        return 2;
    for (int i = 1; i < count - 1; i++) {
        products += line[i] * (line[i - 1] + line[i + 1]);
        squares += line[i] * line[i];
    }
    double factor = fmax(-2, fmin(2, products / squares));
    for (int i = 1; i < count - 1; i++) {
        if (!(fabs(line[i - 1] + line[i + 1] - factor * line[i]) <= precision * largest + noise))
            return NAN;
    }
    return factor;
}

/* Only the ends of the lines count, since a table may start with a row for padding, and a Fourier
 * basis has its cosines and then its sines. */
static bool has_waves_along(const wk_tensor *x, int dim)
{
    const double precision = x->dtype == WK_BFLOAT16 ? 2e-2 : 4e-3, least_spread = 0.1;
    const int64_t least_lines = 4;
    int64_t size = x->sizes[dim], step = dims_product(shape_of(x), dim + 1, x->rank);
    int count = (int)min_int64(size, MOST_SAMPLES);
    if (size < LEAST_SAMPLES || x->numel / size < least_lines)
        return false;
    double lowest = 2, highest = -2;
    for (int64_t i = 0; i < x->numel / size; i++) {
        int64_t first = (i / step * size + size - count) * step + i % step;
        double line[MOST_SAMPLES];
        for (int j = 0; j < count; j++)
            line[j] = element_at(x, first + j * step);
        double factor = wave_factor(line, count, precision);
        if (isnan(factor))
            return false;
        lowest = fmin(lowest, factor);
        highest = fmax(highest, factor);
    }
    return highest - lowest > least_spread;
}

/* Of several frequencies, as in positions, rotary tables, and Fourier and cosine transforms. */
bool holds_sinusoids(const wk_tensor *x)
{
    for (int d = 0; d < x->rank; d++) {
        if (has_waves_along(x, d))
            return true;
    }
    return false;
}

bool repeats_along(const wk_tensor *x, int dim)
{
    int64_t slice = dims_product(shape_of(x), dim + 1, x->rank), block = slice * x->sizes[dim];
    for (int64_t start = 0; start < x->numel; start += block) {
        if (memcmp(address_of(x, start), address_of(x, start + slice),
                   (size_t)((block - slice) * element_size(x))) != 0)
            return false;
    }
    return true;
}

bool has_equal_rows(const wk_tensor *x)
{
    int64_t width = x->rank > 0 ? x->sizes[x->rank - 1] : 1;
    map seen = {0};
    bool found = false;
    for (int64_t start = 0; start < x->numel && !found && !failed(); start += width) {
        uint64_t key = hash_bytes(0, address_of(x, start), (size_t)(width * element_size(x)));
        found = map_get(&seen, key);
        map_put(&seen, key, x->data);
    }
    map_free(&seen);
    return found;
}
