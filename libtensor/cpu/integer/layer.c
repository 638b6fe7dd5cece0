/* A layer's geometry and memory, and the loops around its tiles. */
#include "libtensor/cpu/integer/integer_layer.h"

#include "libtensor/cpu/staging.h"
#include "libtensor/os/parallel.h"

enum {
    PRODUCTS_PER_THREAD = 1 << 20
};

/* Too large a product stays so, and then gets no memory. */
static int64_t times(int64_t a, int64_t b)
{
    int64_t product;
    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX / 2
                                                  : min_int64(product, INT64_MAX / 2);
}

static void read_conv_axes(integer_layer *layer)
{
    const conv_attrs *attrs = layer->call->attrs;
    const wk_tensor *x = layer->call->inputs[INTEGER_INPUT];
    for (int dim = 2, i = 0; dim < x->rank; dim++, i++) {
        layer->axes[MAX_SPATIAL_AXES - x->rank + dim] = (layer_axis){
            .size = x->sizes[dim],
            .padding = attrs->padding.items[i],
            .padded_size = x->sizes[dim] + attrs->padding.items[i] + attrs->padding_end.items[i],
            .result_size = layer->call->outputs[0]->sizes[dim],
            .kernel = layer->call->inputs[INTEGER_WEIGHT]->sizes[dim],
            .stride = attrs->stride.items[i],
            .dilation = attrs->dilation.items[i],
            .input_stride = x->strides[dim]};
    }
    layer->samples = x->sizes[0];
    layer->channels = x->sizes[1];
    layer->is_depthwise =
        attrs->groups > 1 && attrs->groups == layer->channels && attrs->groups == layer->filters;
    layer->groups = layer->is_depthwise ? 1 : attrs->groups;
    layer->is_staged = layer->is_depthwise || !is_channels_last(x);
}

static layer_axis plain_axis(int64_t size, int64_t input_stride)
{
    return (layer_axis){size, 0, size, size, 1, 1, 1, .input_stride = input_stride};
}

static void find_runs(integer_layer *layer)
{
    const layer_axis *width = &layer->axes[MAX_SPATIAL_AXES - 1];
    bool joins_taps = layer->groups == 1 && !layer->is_depthwise && width->dilation == 1;
    layer->runs = layer->axes[0].kernel * layer->axes[1].kernel * (joins_taps ? 1 : width->kernel);
    layer->run_length = layer->group_channels * (joins_taps ? width->kernel : 1);
    layer->run_steps = ceil_div(layer->run_length, DOT_DEPTH);
}

/* Its weights are five times as large, so it is for a plan, and for enough pixels. The image grows
 * to whole patches. */
static void consider_winograd(integer_layer *layer)
{
    wk_tensor *const *in = layer->call->inputs;
    layer_axis *height = &layer->axes[1], *width = &layer->axes[2];
    layer->suits_winograd = layer->call->packs_once && !layer->call->sizes_vary &&
                            in[INTEGER_WEIGHT]->rank == 4 && in[INTEGER_WEIGHT]->dtype == WK_INT8 &&
                            !in[INTEGER_WEIGHT_ZERO] && layer->group_channels == layer->channels &&
                            layer->channels >= 16 && layer->channels <= MOST_WINOGRAD_CHANNELS &&
                            layer->pixels >= 100;
    for (const layer_axis *axis = height; axis <= width; axis++)
        layer->suits_winograd &=
            axis->kernel == 3 && axis->stride == 1 && axis->dilation == 1 && axis->result_size >= 6;
    if (layer->suits_winograd) {
        height->padded_size += -height->result_size & (WINOGRAD_ROWS - 1);
        width->padded_size += -width->result_size & (WINOGRAD_COLUMNS - 1);
    }
}

static integer_layer measure_layer(const op_call *call)
{
    const wk_tensor *x = call->inputs[INTEGER_INPUT], *weight = call->inputs[INTEGER_WEIGHT];
    integer_layer layer = {call,
                           {plain_axis(1, 0), plain_axis(1, 0), plain_axis(1, 0)},
                           .samples = 1,
                           .channels = weight->sizes[1],
                           .filters = weight->sizes[0],
                           .pixels = call->outputs[0]->numel / weight->sizes[0],
                           .is_staged = !x->contiguous,
                           .groups = 1,
                           .group_channels = weight->sizes[1]};
    if (call->op == &integer_conv_op)
        read_conv_axes(&layer);
    else
        layer.axes[MAX_SPATIAL_AXES - 1] = plain_axis(layer.pixels, layer.channels);
    layer.group_filters = layer.filters / layer.groups;
    layer.group_columns = ceil_div(layer.group_filters, VEC_WIDTH) * VEC_WIDTH;
    find_runs(&layer);
    if (HAS_WINOGRAD)
        consider_winograd(&layer);

    /* The input serves as it is if it holds operands, and no step reads past its end. */
    layer.is_staged |= sizeof(dot_operand) > 1 || sign_bit_of(x->dtype) != DOT_OFFSET ||
                       layer.run_length % DOT_DEPTH != 0;
    int64_t stride = layer.channels;
    for (int slot = MAX_SPATIAL_AXES - 1; slot >= 0; slot--) {
        layer.is_staged |= layer.axes[slot].padded_size != layer.axes[slot].size;
        layer.axes[slot].image_stride = stride;
        stride = times(stride, layer.axes[slot].padded_size);
    }
    return layer;
}

static int64_t sample_stride(const integer_layer *layer)
{
    return times(layer->axes[0].image_stride, layer->axes[0].padded_size);
}

static integer_layer lay_out(const op_call *call, workspace *packed, workspace *scratch)
{
    integer_layer layer = measure_layer(call);
    const wk_tensor *x = call->inputs[INTEGER_INPUT];
    int64_t columns = layer.groups * layer.group_columns;
    if (USES_WINOGRAD(&layer)) {
        layer.weights = workspace_take(packed, 1, winograd_weight_size(&layer));
        layer.worker_memory =
            workspace_take(scratch, parallel_workers(), winograd_worker_size(&layer));
    } else {
        layer.weights = workspace_take(packed, columns * layer.runs * layer.run_steps,
                                       layer.is_depthwise ? sizeof(int32_t) : DOT_DEPTH);
    }
    layer.weight_sums = workspace_take(packed, columns, sizeof(int32_t));
    layer.weight_zeros = workspace_take(packed, columns, sizeof(int32_t));
    layer.has_weight_zeros = workspace_take(packed, 1, sizeof(bool));
    layer.run_offsets = workspace_take(scratch, layer.runs, sizeof(int64_t));
    layer.image =
        layer.is_staged
            ? workspace_take(scratch, times(layer.samples, sample_stride(&layer)) + IMAGE_SLACK,
                             sizeof(dot_operand))
            : x->data;
    layer.input_copy = take_contiguous(scratch, call->op == &integer_linear_op ? x : NULL);
    layer.residual_copy = take_like(scratch, call->inputs[INTEGER_RESIDUAL], call->outputs[0]);
    layer.starts = workspace_take(scratch, columns, sizeof(int32_t));
    layer.scales = workspace_take(scratch, columns, sizeof(float));
    layer.biases = workspace_take(scratch, columns, sizeof(float));
    return layer;
}

static integer_layer layer_of(const op_call *call)
{
    return lay_out(call, &(workspace){.memory = call->packed},
                   &(workspace){.memory = call->scratch});
}

static void prepare_layer(op_call *call)
{
    workspace packed = {0}, scratch = {0};
    lay_out(call, &packed, &scratch);
    call->packed_size = packed.size;
    call->scratch_size = scratch.size;
}

static void pack_weights(const op_call *call)
{
    integer_layer layer = layer_of(call);
    pack_layer(&layer);
}

/* Gives each column its filter's word of an input. What is absent is 0. */
static void spread_over_columns(const integer_layer *layer, int input, void *columns)
{
    const wk_tensor *x = layer->call->inputs[input];
    memset(columns, 0, (size_t)(layer->groups * layer->group_columns) * sizeof(int32_t));
    int64_t stride = x && x->numel > 1 ? x->strides[0] : 0, count = layer->group_filters;
    for (int64_t group = 0; x && group < layer->groups; group++) {
        const int32_t *from = (const int32_t *)x->data + group * count * stride;
        int32_t *to = (int32_t *)columns + group * layer->group_columns;
        if (stride == 1)
            memcpy(to, from, (size_t)count * sizeof *to);
        for (int64_t i = 0; stride != 1 && i < count; i++)
            memcpy(to + i, from + i * stride, sizeof *to);
    }
}

static void set_columns(const integer_layer *layer, int32_t zero)
{
    spread_over_columns(layer, INTEGER_ADDEND, layer->starts);
    spread_over_columns(layer, INTEGER_SCALE, layer->scales);
    spread_over_columns(layer, INTEGER_BIAS, layer->biases);
    for (int64_t i = 0; i < layer->groups * layer->group_columns; i += VEC_WIDTH) {
        ivec shift = ivec_mul(ivec_load(layer->weight_sums + i), ivec_splat(DOT_OFFSET - zero));
        ivec start = ivec_add(ivec_load(layer->starts + i), shift);
        memcpy(layer->starts + i, &start, sizeof start);
    }
}

static void find_corners(const integer_layer *layer, pixel_block *block)
{
    const layer_axis *width = &layer->axes[MAX_SPATIAL_AXES - 1];
    for (int64_t done = 0; done < block->count;) {
        int64_t rest = block->first + done, place = rest % width->result_size, offset = 0;
        for (int slot = MAX_SPATIAL_AXES - 1; slot >= 0; slot--) {
            const layer_axis *axis = &layer->axes[slot];
            offset += rest % axis->result_size * axis->stride * axis->image_stride;
            rest /= axis->result_size;
        }
        offset += rest * sample_stride(layer);
        for (; place < width->result_size && done < block->count; place++) {
            block->corners[done++] = layer->image + offset;
            offset += width->stride * width->image_stride;
        }
    }
    for (int64_t i = block->count; i % TILE_PIXELS != 0; i++)
        block->corners[i] = block->corners[i - 1];
}

static void sum_windows(const integer_layer *layer, pixel_block *block, int64_t group)
{
    for (int64_t i = 0; i < block->count; i++) {
        uint32_t sum = 0;
        for (int64_t run = 0; run < layer->runs; run++) {
            const dot_operand *x =
                block->corners[i] + group * layer->group_channels + layer->run_offsets[run];
            for (int64_t j = 0; j < layer->run_length; j++)
                sum += (uint32_t)x[j];
        }
        block->sums[i] = (int32_t)sum;
    }
}

/* Blocks are even, so that threads get the same work. */
static int64_t block_pixels(const integer_layer *layer)
{
    int64_t tiles = ceil_div(layer->pixels, TILE_PIXELS);
    return ceil_div(tiles, ceil_div(layer->pixels, BLOCK_PIXELS)) * TILE_PIXELS;
}

/* An item is a panel for a block. */
static void compute_items(void *context, int64_t begin, int64_t end, int worker)
{
    (void)worker;
    const integer_layer *layer = context;
    int64_t panels = ceil_div(layer->group_filters, PANEL_FILTERS), size = block_pixels(layer);
    pixel_block block;
    for (int64_t item = begin; item < end; item++) {
        int64_t panel = item % panels, group = item / panels % layer->groups;
        if (item == begin || (panel == 0 && group == 0)) {
            block.first = item / panels / layer->groups * size;
            block.count = min_int64(layer->pixels - block.first, size);
            find_corners(layer, &block);
        }
        if (*layer->has_weight_zeros && (item == begin || panel == 0))
            sum_windows(layer, &block, group);
        compute_pixels(layer, &block, group, panel * PANEL_FILTERS);
    }
}

static void run_layer(const op_call *call)
{
    if (call->outputs[0]->numel == 0)
        return;
    integer_layer layer = layer_of(call);
    const wk_tensor *given = call->inputs[INTEGER_INPUT_ZERO];
    int32_t zero = (given ? *(const uint8_t *)given->data : 0) ^
                   sign_bit_of(call->inputs[INTEGER_INPUT]->dtype);
    find_run_offsets(&layer);
    set_columns(&layer, zero);
    if (layer.is_staged)
        stage_image(&layer, zero);
    layer.residual =
        read_like(call->inputs[INTEGER_RESIDUAL], call->outputs[0], layer.residual_copy);
    if (USES_WINOGRAD(&layer)) {
        run_winograd(&layer);
        return;
    }
    int64_t size = block_pixels(&layer), panels = ceil_div(layer.group_filters, PANEL_FILTERS);
    int64_t terms = layer.runs * layer.run_steps * DOT_DEPTH + 32; /* finishing costs as much */
    parallel_for(ceil_div(layer.pixels, size) * layer.groups * panels,
                 ceil_div(PRODUCTS_PER_THREAD, size * PANEL_FILTERS * terms), compute_items,
                 &layer);
}

#define LAYER_KERNEL                                                     \
    run_layer, prepare_layer, pack_weights,                              \
        .packed_inputs = 1 << INTEGER_WEIGHT | 1 << INTEGER_WEIGHT_ZERO, \
        .replaced_inputs = 1 << INTEGER_WEIGHT | 1 << INTEGER_WEIGHT_ZERO

const kernel PER_VARIANT(layer_kernels)[] = {
    {&integer_conv_op, LAYER_KERNEL},
    {&integer_linear_op, LAYER_KERNEL},
    {0},
};
