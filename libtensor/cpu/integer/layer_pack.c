/* Brings a layer's operands into the forms that integer_layer.h describes. */
#include "libtensor/cpu/integer/integer_layer.h"
#include "libtensor/cpu/staging.h"
#include "libtensor/os/parallel.h"

/* A byte with this bit flipped is signed. */
static int32_t weight_flip(const integer_layer *layer)
{
    return 0x80 ^ sign_bit_of(layer->call->inputs[INTEGER_WEIGHT]->dtype);
}

/* Where the weight for a tap of the window lies within its filter, and the operand in the image. */
typedef struct tap_place {
    int64_t in_weight, in_image;
} tap_place;

static tap_place place_of_tap(const integer_layer *layer, int64_t tap)
{
    const wk_tensor *weight = layer->call->inputs[INTEGER_WEIGHT];
    tap_place place = {0};
    for (int dim = weight->rank - 1, slot = MAX_SPATIAL_AXES - 1; dim >= 2; dim--, slot--) {
        const layer_axis *axis = &layer->axes[slot];
        place.in_weight += tap % axis->kernel * weight->strides[dim];
        place.in_image += tap % axis->kernel * axis->dilation * axis->image_stride;
        tap /= axis->kernel;
    }
    return place;
}

/* Stores one term's weights for `count` filters from `from` on, whose columns start at `column`. */
static void pack_term(const integer_layer *layer, const uint8_t *from, int64_t column,
                      int64_t count, void *to)
{
    int64_t stride = layer->call->inputs[INTEGER_WEIGHT]->strides[0];
    int32_t flip = weight_flip(layer);
    const int32_t *restrict zeros = layer->weight_zeros + column;
    int32_t *restrict sums = layer->weight_sums + column;
    bool is_depthwise = layer->is_depthwise;
    for (int64_t i = 0; i < count; i++) {
        int8_t weight = (int8_t)(from[i * stride] ^ flip);
        sums[i] = (int32_t)((uint32_t)sums[i] + (uint32_t)(weight - zeros[i]));
        if (is_depthwise)
            ((int32_t *)to)[i] = weight - zeros[i];
        else
            ((int8_t *)to)[i * DOT_DEPTH] = weight;
    }
}

static void pack_panel(const integer_layer *layer, int64_t group, int64_t filter)
{
    const wk_tensor *weight = layer->call->inputs[INTEGER_WEIGHT];
    const uint8_t *filters = (const uint8_t *)weight->data +
                             (group * layer->group_filters + filter) * weight->strides[0];
    int64_t column = group * layer->group_columns + filter;
    int64_t count = min_int64(layer->group_filters - filter, PANEL_FILTERS);
    int64_t lane_bytes = layer->is_depthwise ? (int64_t)sizeof(int32_t) : DOT_DEPTH;
    int64_t step_bytes = min_int64(layer->group_columns - filter, PANEL_FILTERS) * lane_bytes;
    int64_t depth = weight->sizes[1], run_taps = layer->run_length / depth;
    char *to = (char *)layer->weights + column * layer->runs * layer->run_steps * lane_bytes;
    memset(to, 0, (size_t)(layer->runs * layer->run_steps * step_bytes));
    for (int64_t run = 0; run < layer->runs; run++, to += layer->run_steps * step_bytes) {
        for (int64_t tap = 0, term = 0; tap < run_taps; tap++) {
            const uint8_t *from = filters + place_of_tap(layer, run * run_taps + tap).in_weight;
            for (int64_t channel = 0; channel < depth; channel++, term++)
                pack_term(layer, from + channel * weight->strides[1], column, count,
                          to + term / DOT_DEPTH * step_bytes + term % DOT_DEPTH);
        }
    }
}

static void read_weight_zeros(const integer_layer *layer)
{
    const wk_tensor *zero = layer->call->inputs[INTEGER_WEIGHT_ZERO];
    size_t size = (size_t)(layer->groups * layer->group_columns) * sizeof(int32_t);
    memset(layer->weight_zeros, 0, size);
    memset(layer->weight_sums, 0, size);
    *layer->has_weight_zeros = false;
    for (int64_t filter = 0; filter < layer->filters; filter++) {
        int64_t place = zero && zero->numel > 1 ? filter * zero->strides[0] : 0;
        int8_t level =
            (int8_t)((zero ? ((const uint8_t *)zero->data)[place] : 0) ^ weight_flip(layer));
        layer->weight_zeros[filter / layer->group_filters * layer->group_columns +
                            filter % layer->group_filters] = (int32_t)level;
        *layer->has_weight_zeros |= level != 0 && !layer->is_depthwise;
    }
}

static void pack_panels(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const integer_layer *layer = context;
    int64_t panels = ceil_div(layer->group_filters, PANEL_FILTERS);
    for (int64_t panel = begin; panel < end; panel++)
        pack_panel(layer, panel / panels, panel % panels * PANEL_FILTERS);
}

void find_run_offsets(const integer_layer *layer)
{
    int64_t run_taps = layer->run_length / layer->call->inputs[INTEGER_WEIGHT]->sizes[1];
    for (int64_t run = 0; run < layer->runs; run++)
        layer->run_offsets[run] = place_of_tap(layer, run * run_taps).in_image;
}

void pack_layer(const integer_layer *layer)
{
    read_weight_zeros(layer);
    if (USES_WINOGRAD(layer)) {
        memset(layer->weights, 0, winograd_weight_size(layer));
        for (int64_t filter = 0; filter < layer->filters; filter++)
            pack_winograd_filter(layer, filter);
        return;
    }
    parallel_for(layer->groups * ceil_div(layer->group_filters, PANEL_FILTERS),
                 ceil_div(ELEMENTWISE_GRAIN, PANEL_FILTERS * layer->runs * layer->run_length),
                 pack_panels, (void *)layer);
}

typedef struct staging_job {
    const integer_layer *layer;
    const uint8_t *input;
    int64_t sample_stride, channel_stride;
    dot_operand border;
} staging_job;

static __attribute__((noinline)) void fill_operands(dot_operand *to, int64_t count,
                                                    dot_operand value)
{
    for (int64_t i = 0; i < count; i++)
        to[i] = value;
}

static void stage_pixels(const staging_job *job, const uint8_t *restrict from,
                         dot_operand *restrict to)
{
    const layer_axis *axis = &job->layer->axes[MAX_SPATIAL_AXES - 1];
    int64_t channels = job->layer->channels, size = axis->size, stride = axis->input_stride;
    int32_t flip = sign_bit_of(job->layer->call->inputs[INTEGER_INPUT]->dtype) ^ DOT_OFFSET;
    if (job->channel_stride == 1 && stride == channels) {
        for (int64_t i = 0; i < size * channels; i++)
            to[i] = (dot_operand)(from[i] ^ flip);
        return;
    }
    for (int64_t c = 0; c < channels; c++, from += job->channel_stride) {
        for (int64_t i = 0; i < size; i++)
            to[i * channels + c] = (dot_operand)(from[i * stride] ^ flip);
    }
}

static void stage_rows(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const staging_job *job = context;
    const layer_axis *depth = job->layer->axes, *height = depth + 1, *width = depth + 2;
    int64_t before = width->padding * width->image_stride;
    int64_t after = before + width->size * width->image_stride;
    for (int64_t row = begin; row < end; row++) {
        dot_operand *to = job->layer->image + row * height->image_stride;
        int64_t plane = row / height->padded_size, h = row % height->padded_size - height->padding;
        int64_t sample = plane / depth->padded_size,
                d = plane % depth->padded_size - depth->padding;
        if (h < 0 || h >= height->size || d < 0 || d >= depth->size) {
            fill_operands(to, height->image_stride, job->border);
            continue;
        }
        fill_operands(to, before, job->border);
        stage_pixels(job,
                     job->input + sample * job->sample_stride + d * depth->input_stride +
                         h * height->input_stride,
                     to + before);
        fill_operands(to + after, height->image_stride - after, job->border);
    }
}

void stage_image(const integer_layer *layer, int32_t zero)
{
    const wk_tensor *x = layer->call->inputs[INTEGER_INPUT];
    staging_job job = {layer, x->data, 0, 1, (dot_operand)(zero - DOT_OFFSET)};
    if (layer->call->op == &integer_conv_op) {
        job.sample_stride = x->strides[0];
        job.channel_stride = x->strides[1];
    } else {
        job.input = read_contiguous(x, layer->input_copy);
    }
    const layer_axis *axes = layer->axes;
    int64_t rows = layer->samples * axes[0].padded_size * axes[1].padded_size;
    parallel_for(rows, ceil_div(4 * (int64_t)ELEMENTWISE_GRAIN, axes[1].image_stride), stage_rows,
                 &job);
    fill_operands(layer->image + rows * axes[1].image_stride, IMAGE_SLACK, 0);
}
