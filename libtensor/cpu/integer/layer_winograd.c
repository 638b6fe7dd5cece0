/* Winograd's 3 x 3 convolution in integers, for AVX2. Its products of int16 run at only twice the
 * rate of floats, which would lose to the floating Winograd kernel.
 *
 * A patch of 4 x 6 operands gives 2 x 4 results by 24 products a channel, instead of 72. Larger
 * ones would not fit 16 bits. The weights' transform is scaled to whole numbers, so the sums come
 * out 48 times too large. They may wrap on the way: 3 has an inverse modulo 2^32, and the rest is
 * exact while 16 times the true sum fits. */
#include "libtensor/cpu/integer/integer_layer.h"
#include "libtensor/os/parallel.h"

#ifdef VARIANT_AVX2

enum {
    PATCH_ROWS = WINOGRAD_ROWS + 2,
    PATCH_COLUMNS = WINOGRAD_COLUMNS + 2,
    PLACES = PATCH_ROWS * PATCH_COLUMNS,
    BLOCK_PATCHES = 5 * TILE_PIXELS,
    CHANNELS_AT_ONCE = VEC_BYTES / sizeof(int16_t)
};

#define INVERSE_OF_THREE 0xaaaaaaabU

typedef int16_t short_vec __attribute__((vector_size(VEC_BYTES)));

/* The three matrices of F(2, 3), which runs down, and of F(4, 3), which runs across. */
static const int16_t input_down[4][4] = {{1, 0, -1, 0}, {0, 1, 1, 0}, {0, -1, 1, 0}, {0, 1, 0, -1}};
static const int16_t weight_down[4][3] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
static const int16_t result_down[2][4] = {{1, 1, 1, 0}, {0, 1, -1, -1}};
static const int16_t input_across[6][6] = {{4, 0, -5, 0, 1, 0},  {0, -4, -4, 1, 1, 0},
                                           {0, 4, -4, -1, 1, 0}, {0, -2, -1, 2, 1, 0},
                                           {0, 2, -1, -2, 1, 0}, {0, 4, 0, -5, 0, 1}};
static const int16_t weight_across[6][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                            {1, 2, 4}, {1, -2, 4},   {0, 0, 24}};
static const int16_t result_across[4][6] = {
    {1, 1, 1, 1, 1, 0}, {0, 1, -1, 2, -2, 0}, {0, 1, 1, 4, 4, 0}, {0, 1, -1, 8, -8, 1}};

static int64_t padded_channels(const integer_layer *layer)
{
    return ceil_div(layer->channels, CHANNELS_AT_ONCE) * CHANNELS_AT_ONCE;
}

/* For each place, pair of channels and column of the panel, two weights. */
static int16_t *panel_weights(const integer_layer *layer, int64_t filter)
{
    return (int16_t *)layer->weights + filter * PLACES * padded_channels(layer);
}

size_t winograd_weight_size(const integer_layer *layer)
{
    int64_t columns = ceil_div(layer->filters, PANEL_FILTERS) * PANEL_FILTERS;
    return (size_t)(columns * PLACES * padded_channels(layer)) * sizeof(int16_t);
}

size_t winograd_worker_size(const integer_layer *layer)
{
    return (size_t)(padded_channels(layer) * PLACES * BLOCK_PATCHES) * sizeof(int16_t);
}

void pack_winograd_filter(const integer_layer *layer, int64_t filter)
{
    const wk_tensor *weight = layer->call->inputs[INTEGER_WEIGHT];
    const int64_t *strides = weight->strides;
    for (int64_t channel = 0; channel < layer->channels; channel++) {
        const int8_t *from =
            (const int8_t *)weight->data + filter * strides[0] + channel * strides[1];
        int16_t *to = panel_weights(layer, filter - filter % PANEL_FILTERS) +
                      (channel / 2 * PANEL_FILTERS + filter % PANEL_FILTERS) * 2 + channel % 2;
        int across[3][PATCH_COLUMNS] = {0};
        for (int64_t tap = 0; tap < 9; tap++) {
            int level = (int)from[tap / 3 * strides[2] + tap % 3 * strides[3]];
            layer->weight_sums[filter] += level;
            for (int j = 0; j < PATCH_COLUMNS; j++)
                across[tap / 3][j] += weight_across[j][tap % 3] * level;
        }
#pragma GCC unroll 1
        for (int place = 0; place < PLACES; place++, to += padded_channels(layer) * PANEL_FILTERS) {
            const int16_t *down = weight_down[place / PATCH_COLUMNS];
            int j = place % PATCH_COLUMNS;
            *to =
                (int16_t)(down[0] * across[0][j] + down[1] * across[1][j] + down[2] * across[2][j]);
        }
    }
}

/* The sample, and the first row and column, of a patch's results. */
typedef struct patch_corner {
    int64_t sample, row, column;
} patch_corner;

static int64_t patches_along(const layer_axis *axis, int64_t results)
{
    return ceil_div(axis->result_size, results);
}

static patch_corner corner_of(const integer_layer *layer, int64_t patch)
{
    int64_t down = patches_along(&layer->axes[1], WINOGRAD_ROWS);
    int64_t across = patches_along(&layer->axes[2], WINOGRAD_COLUMNS);
    return (patch_corner){patch / across / down, patch / across % down * WINOGRAD_ROWS,
                          patch % across * WINOGRAD_COLUMNS};
}

/* The places lie `place_stride` apart. */
static void transform_patch(const integer_layer *layer, patch_corner corner, int16_t *to,
                            int64_t place_stride)
{
    int64_t channels = layer->channels, row_stride = layer->axes[1].image_stride;
    const int16_t *from = layer->image + corner.sample * layer->axes[0].image_stride +
                          corner.row * row_stride + corner.column * channels;
    for (int64_t c = 0; c < channels; c += CHANNELS_AT_ONCE) {
        short_vec down[PATCH_ROWS][PATCH_COLUMNS] = {0};
        EACH (j, PATCH_COLUMNS) {
            EACH (k, PATCH_ROWS) {
                short_vec x = (short_vec)ivec_load(from + k * row_stride + j * channels + c);
                EACH (i, PATCH_ROWS)
                    down[i][j] += x * input_down[i][k];
            }
        }
#pragma GCC unroll 1
        for (int64_t i = 0; i < PATCH_ROWS; i++) {
            EACH (j, PATCH_COLUMNS) {
                short_vec sum = {0};
                EACH (k, PATCH_COLUMNS)
                    sum += down[i][k] * input_across[j][k];
                memcpy(to + (i * PATCH_COLUMNS + j) * place_stride + c, &sum, sizeof sum);
            }
        }
    }
}

/* One place of TILE_PIXELS patches, whose channels lie `stride` apart, for a panel. */
static void multiply_place(const int16_t *x, int64_t stride, int64_t channels,
                           const int16_t *weights, ivec (*result)[TILE_VECTORS])
{
    tile_sums sums = {0};
    const int16_t *end = x + channels;
    do {
        dot_vec loaded[TILE_VECTORS];
        EACH (v, TILE_VECTORS)
            loaded[v] = (dot_vec)ivec_load(weights + (int64_t)v * CHANNELS_AT_ONCE);
        prefetch_address((uintptr_t)weights + PREFETCH_DISTANCE);
        EACH (p, TILE_PIXELS) {
            dot_vec pair = dot_spread(x + p * stride);
            EACH (v, TILE_VECTORS)
                sums[p][v] = dot_add(sums[p][v], pair, loaded[v]);
        }
        weights += (int64_t)PANEL_FILTERS * DOT_DEPTH;
    } while ((x += DOT_DEPTH) < end);
    EACH (p, TILE_PIXELS) {
        EACH (v, TILE_VECTORS)
            result[p][v] = sums[p][v];
    }
}

typedef ivec block_sums[PLACES][BLOCK_PATCHES][TILE_VECTORS];

static void finish_patch(const integer_layer *layer, patch_corner corner, block_sums sums,
                         int64_t patch, int64_t filter)
{
    const layer_axis *height = &layer->axes[1], *width = &layer->axes[2];
    tile_sums results[WINOGRAD_ROWS];
#pragma GCC unroll 1
    for (int v = 0; v < TILE_VECTORS; v++) {
        ivec start = filter + v * VEC_WIDTH < layer->filters
                         ? ivec_load(layer->starts + filter + v * VEC_WIDTH)
                         : (ivec){0};
        EACH (i, WINOGRAD_ROWS) {
            wrapping_ivec down[PATCH_COLUMNS] = {0};
            EACH (k, PATCH_ROWS) {
                EACH (j, PATCH_COLUMNS)
                    down[j] += (wrapping_ivec)sums[k * PATCH_COLUMNS + j][patch][v] *
                               (uint32_t)result_down[i][k];
            }
            EACH (j, WINOGRAD_COLUMNS) {
                wrapping_ivec sum = {0};
                EACH (k, PATCH_COLUMNS)
                    sum += down[k] * (uint32_t)result_across[j][k];
                results[i][j][v] = ivec_add((ivec)(sum * INVERSE_OF_THREE) >> 4, start);
            }
        }
    }
    for (int64_t i = 0; i < min_int64(height->result_size - corner.row, WINOGRAD_ROWS); i++) {
        int64_t row = corner.sample * height->result_size + corner.row + i;
        finish_pixels(layer, results[i], filter, row * width->result_size + corner.column,
                      min_int64(width->result_size - corner.column, WINOGRAD_COLUMNS));
    }
}

static int64_t patch_count(const integer_layer *layer)
{
    return layer->samples * patches_along(&layer->axes[1], WINOGRAD_ROWS) *
           patches_along(&layer->axes[2], WINOGRAD_COLUMNS);
}

/* An item is a panel for a block of patches. */
static void compute_patches(void *context, int64_t begin, int64_t end, int worker)
{
    const integer_layer *layer = context;
    int16_t *x = (int16_t *)(layer->worker_memory + (size_t)worker * winograd_worker_size(layer));
    int64_t panels = ceil_div(layer->filters, PANEL_FILTERS), stride = padded_channels(layer);
    patch_corner corners[BLOCK_PATCHES];
    for (int64_t item = begin; item < end; item++) {
        int64_t first = item / panels * BLOCK_PATCHES, filter = item % panels * PANEL_FILTERS;
        int64_t count = min_int64(patch_count(layer) - first, BLOCK_PATCHES);
        for (int64_t p = 0; (item == begin || filter == 0) && (p < count || p % TILE_PIXELS); p++) {
            corners[p] = corner_of(layer, first + min_int64(p, count - 1));
            transform_patch(layer, corners[p], x + p * stride, BLOCK_PATCHES * stride);
        }
        block_sums sums;
        for (int64_t place = 0; place < PLACES; place++) {
            for (int64_t p = 0; p < count; p += TILE_PIXELS)
                multiply_place(x + (place * BLOCK_PATCHES + p) * stride, stride, layer->channels,
                               panel_weights(layer, filter) + place * stride * PANEL_FILTERS,
                               sums[place] + p);
        }
        for (int64_t p = 0; p < count; p++)
            finish_patch(layer, corners[p], sums, p, filter);
    }
}

void run_winograd(const integer_layer *layer)
{
    parallel_for(ceil_div(patch_count(layer), BLOCK_PATCHES) *
                     ceil_div(layer->filters, PANEL_FILTERS),
                 2, compute_patches, (void *)layer);
}

#endif
