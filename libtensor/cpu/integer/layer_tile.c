/* A layer's tiles, and what follows each: scaling, clamping, rounding and the residual. */
#include "libtensor/cpu/integer/integer_layer.h"

/* What a block's tiles share. The arrays start at the panel's first column. */
typedef struct panel {
    const integer_layer *layer;
    const void *weights;
    const int32_t *starts;
    int64_t column, first_channel, filters;
} panel;

typedef void tile_function(const panel *self, const dot_operand *const *corners, tile_sums result);

ALWAYS_INLINE void add_step(tile_sums sums, int pixels, int vectors,
                            const dot_operand *const *corners, int64_t offset,
                            const int8_t *weights)
{
    dot_vec loaded[TILE_VECTORS];
    EACH (v, vectors)
        loaded[v] = dot_load_weights(weights + v * VEC_WIDTH * DOT_DEPTH);
    EACH (p, pixels) {
        dot_vec x = dot_spread(corners[p] + offset);
        EACH (v, vectors)
            sums[p][v] = dot_add(sums[p][v], x, loaded[v]);
    }
}

ALWAYS_INLINE void add_depthwise_step(tile_sums sums, int pixels, int vectors,
                                      const dot_operand *const *corners, int64_t offset,
                                      const int8_t *weights)
{
    EACH (v, vectors) {
        ivec weight = ivec_load(weights + (int64_t)v * VEC_BYTES);
        EACH (p, pixels)
            sums[p][v] = ivec_add_product(
                sums[p][v], ivec_load_operands(corners[p] + offset + v * VEC_WIDTH), weight);
    }
}

ALWAYS_INLINE void sum_tile(const panel *self, const dot_operand *const *corners, tile_sums result,
                            int pixels, int vectors, bool is_depthwise)
{
    const integer_layer *layer = self->layer;
    const dot_operand *rows[TILE_PIXELS];
    const int8_t *weights = self->weights;
    tile_sums sums;
    EACH (p, pixels) {
        rows[p] = corners[p] + self->first_channel;
        EACH (v, vectors)
            sums[p][v] = ivec_load(self->starts + v * VEC_WIDTH);
    }
    const int64_t *run = layer->run_offsets, *last_run = run + layer->runs;
    int64_t length = layer->run_steps * DOT_DEPTH;
    do {
        int64_t offset = *run, end = offset + length;
        if (is_depthwise) {
            add_depthwise_step(sums, pixels, vectors, rows, offset, weights);
            weights += (int64_t)vectors * VEC_BYTES;
            continue;
        }
        do {
            add_step(sums, pixels, vectors, rows, offset, weights);
            weights += vectors * VEC_WIDTH * DOT_DEPTH;
        } while ((offset += DOT_DEPTH) < end);
    } while (++run < last_run);
    EACH (p, pixels) {
        EACH (v, vectors)
            result[p][v] = sums[p][v];
    }
}

#define TILE(name, pixels, vectors, is_depthwise)                                            \
    static void name(const panel *self, const dot_operand *const *corners, tile_sums result) \
    {                                                                                        \
        sum_tile(self, corners, result, pixels, vectors, is_depthwise);                      \
    }

#define TILES_OF(vectors)                              \
    TILE(dense_##vectors, TILE_PIXELS, vectors, false) \
    TILE(depthwise_##vectors, TILE_PIXELS, vectors, true)

TILE(lone_pixel, 1, TILE_VECTORS, false)
TILES_OF(1)
TILES_OF(2)
#if VEC_REGISTERS > 16
TILES_OF(3)
TILES_OF(4)
static tile_function *const tiles[][2] = {
    {dense_1, depthwise_1}, {dense_2, depthwise_2}, {dense_3, depthwise_3}, {dense_4, depthwise_4}};
#else
static tile_function *const tiles[][2] = {{dense_1, depthwise_1}, {dense_2, depthwise_2}};
#endif

static void subtract_weight_zeros(const panel *self, const int32_t *window_sums, int64_t pixels,
                                  tile_sums sums)
{
    for (int64_t v = 0; v * VEC_WIDTH < self->filters; v++) {
        ivec negated = -ivec_load(self->layer->weight_zeros + self->column + v * VEC_WIDTH);
        for (int64_t p = 0; p < pixels; p++)
            sums[p][v] = ivec_add(sums[p][v], ivec_mul(negated, ivec_splat(window_sums[p])));
    }
}

/* How sums become results. It is a copy, since a store of bytes could change any other memory. */
typedef struct finish {
    wk_dtype dtype;
    float lowest, highest;
    int32_t zero_point;
    int64_t row_length;
    void *result;
    const uint8_t *residual;
    sum_factors factors;
} finish;

/* Finishes one vector of filters, from `place` in the result on, for some pixels. */
ALWAYS_INLINE void finish_levels(const finish *how, const ivec *sums, vec scale, vec bias,
                                 int64_t place, int64_t pixels, int64_t count)
{
    int32_t sign_bit = sign_bit_of(how->dtype);
    for (int64_t p = 0; p < pixels; p++, place += how->row_length) {
        vec steps = ivec_to_real(sums[p * TILE_VECTORS]) * scale + bias;
        ivec level = round_within(steps, how->lowest, how->highest) + how->zero_point;
        if (how->residual)
            level = sum_of_levels(level, load_levels(how->residual + place, count, sign_bit),
                                  &how->factors);
        ivec_store_bytes((uint8_t *)how->result + place, level, count);
    }
}

ALWAYS_INLINE void finish_words(const finish *how, const ivec *sums, vec scale, vec bias,
                                int64_t place, int64_t pixels, int64_t count)
{
    for (int64_t p = 0; p < pixels; p++, place += how->row_length) {
        vec value = (vec)sums[p * TILE_VECTORS];
        if (how->dtype == WK_FLOAT32)
            value =
                vec_min(vec_splat(how->highest),
                        vec_max(vec_splat(how->lowest), ivec_to_real((ivec)value) * scale + bias));
        vec_store_up_to((float *)how->result + place, value, count);
    }
}

ALWAYS_INLINE void finish_tile(const panel *self, const finish *how, tile_sums sums, int64_t place,
                               int64_t pixels)
{
    for (int64_t i = 0; i < self->filters; i += VEC_WIDTH) {
        const ivec *own = (const ivec *)sums + i / VEC_WIDTH;
        vec scale = vec_load(self->layer->scales + self->column + i);
        vec bias = vec_load(self->layer->biases + self->column + i);
        int64_t count = self->filters - i;
        if (!holds_bytes(how->dtype))
            finish_words(how, own, scale, bias, place + i, pixels, count);
        else if (count >= VEC_WIDTH && pixels == TILE_PIXELS)
            finish_levels(how, own, scale, bias, place + i, TILE_PIXELS, VEC_WIDTH);
        else
            finish_levels(how, own, scale, bias, place + i, pixels, count);
    }
}

static finish finish_of(const integer_layer *layer)
{
    const integer_layer_attrs *attrs = layer->call->attrs;
    finish how = {attrs->dtype,
                  (float)attrs->range.lowest,
                  (float)attrs->range.highest,
                  attrs->zero_point,
                  layer->filters,
                  layer->call->outputs[0]->data,
                  .residual = layer->residual};
    if (layer->residual)
        how.factors = *(const sum_factors *)layer->call->inputs[INTEGER_SUM_FACTORS]->data;
    return how;
}

#ifdef VARIANT_AVX2
void finish_pixels(const integer_layer *layer, tile_sums sums, int64_t filter, int64_t pixel,
                   int64_t count)
{
    const panel self = {layer, .column = filter,
                        .filters = min_int64(layer->filters - filter, PANEL_FILTERS)};
    const finish how = finish_of(layer);
    finish_tile(&self, &how, sums, pixel * layer->filters + filter, count);
}
#endif

void compute_pixels(const integer_layer *layer, const pixel_block *block, int64_t group,
                    int64_t filter)
{
    int64_t column = group * layer->group_columns + filter;
    int64_t lane_bytes = layer->is_depthwise ? (int64_t)sizeof(int32_t) : DOT_DEPTH;
    const panel self = {layer,
                        (const char *)layer->weights +
                            column * layer->runs * layer->run_steps * lane_bytes,
                        layer->starts + column,
                        column,
                        layer->is_depthwise ? filter : group * layer->group_channels,
                        min_int64(layer->group_filters - filter, PANEL_FILTERS)};
    const finish how = finish_of(layer);
    int64_t vectors = ceil_div(self.filters, VEC_WIDTH);
    bool has_lone_tile = vectors == TILE_VECTORS && !layer->is_depthwise;
    for (int64_t p = 0; p < block->count; p += TILE_PIXELS) {
        int64_t pixels = min_int64(block->count - p, TILE_PIXELS);
        tile_function *tile =
            pixels == 1 && has_lone_tile ? lone_pixel : tiles[vectors - 1][layer->is_depthwise];
        tile_sums sums;
        tile(&self, block->corners + p, sums);
        if (*layer->has_weight_zeros)
            subtract_weight_zeros(&self, block->sums + p, pixels, sums);
        finish_tile(&self, &how, sums,
                    (block->first + p) * layer->filters + group * layer->group_filters + filter,
                    pixels);
    }
}
