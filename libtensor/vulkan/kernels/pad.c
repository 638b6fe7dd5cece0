#include "libtensor/vulkan/kernels/padding.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/ops/shape.h"
#include "libtensor/vulkan/kernels/moves.h"
#include "libtensor/vulkan/shaders/pad_args.h"

extern const shader pad_shader;

/* An amount that fits 32 bits, and has the same effect. */
static int64_t reduced_amount(wk_pad_mode mode, int64_t before, int64_t from_size, int64_t size)
{
    if (mode == WK_PAD_CIRCULAR)
        return roll_distance(before, from_size);
    if (mode == WK_PAD_REFLECT)
        return roll_distance(before, 2 * (from_size - 1));
    return max_int64(-from_size, min_int64(before, size));
}

static bool is_unpadded(const padded_dim *dim)
{
    return dim->before == 0 && dim->from_size == dim->size.size;
}

static void resize_unpadded(padded_dim *dim, int64_t size)
{
    dim->size = divisor_of(size);
    dim->from_size = (uint32_t)size;
}

/* Adds a dimension outside the others, or merges it with the last. */
static void add_dim(pad_args *args, padded_dim next)
{
    padded_dim *last = &args->dims[args->rank > 0 ? args->rank - 1 : 0];
    if (is_unpadded(&next) && next.from_size == 1)
        return;
    if (args->rank > 0 && is_unpadded(last) && is_unpadded(&next) &&
        next.from_stride == (int64_t)last->from_stride * last->from_size)
        resize_unpadded(last, (int64_t)last->from_size * next.from_size);
    else
        args->dims[args->rank++] = next;
}

static void take_in_runs(pad_args *args)
{
    padded_dim *inner = &args->dims[0];
    args->run_bytes = args->element_size;
    if (args->rank == 0 || !is_unpadded(inner) || inner->from_stride != 1)
        return;
    int64_t offsets = inner->from_size;
    for (uint32_t d = 1; d < args->rank; d++)
        offsets |= args->dims[d].from_stride;
    int length = run_length(args->element_size, (int)(LONGEST_RUN / args->element_size),
                            args->to | args->from, offsets);
    resize_unpadded(inner, inner->from_size / (uint32_t)length);
    inner->from_stride = length;
    args->count /= (uint32_t)length;
    args->run_bytes *= (uint32_t)length;
}

void launch_pad(gpu *device, const wk_tensor *output, const wk_tensor *x, const pad_attrs *attrs)
{
    static const uint32_t modes[] = {[WK_PAD_CONSTANT] = PAD_CONSTANT,
                                     [WK_PAD_REFLECT] = PAD_REFLECT,
                                     [WK_PAD_REPLICATE] = PAD_REPLICATE,
                                     [WK_PAD_CIRCULAR] = PAD_CIRCULAR};
    if (output->numel == 0)
        return;
    pad_args args = {address_of(device, output), address_of(device, x),
                     .count = (uint32_t)output->numel, .mode = modes[attrs->mode],
                     .element_size = (uint32_t)element_size(x)};
    for (size_t at = 0; at < sizeof args.constant; at += args.element_size)
        store_real(x->dtype, (char *)args.constant + at, attrs->value);
    int order[WK_MAX_DIMS];
    tensor_memory_order(output, order);
    for (int i = x->rank - 1; i >= 0; i--) {
        int d = order[i];
        int64_t before = reduced_amount(attrs->mode, attrs->before.items[d].concrete, x->sizes[d],
                                        output->sizes[d]);
        add_dim(&args, (padded_dim){divisor_of(output->sizes[d]), (uint32_t)x->sizes[d],
                                    (int32_t)before, (int32_t)x->strides[d]});
    }
    take_in_runs(&args);
    launch_threads(device, args.count, &(launch){&pad_shader, ARGS(args)});
}

/* Circular padding wraps around what negative amounts leave. */
static void run_pad(gpu *device, const op_call *call)
{
    pad_attrs attrs = *(const pad_attrs *)call->attrs;
    wk_tensor x = *call->inputs[0];
    for (int d = 0; attrs.mode == WK_PAD_CIRCULAR && d < x.rank; d++) {
        int64_t cut = max_int64(-attrs.before.items[d].concrete, 0);
        x = part_of(&x, d, cut, x.sizes[d] - cut + min_int64(attrs.after.items[d].concrete, 0), 1);
        attrs.before.items[d].concrete += cut;
    }
    launch_pad(device, call->outputs[0], &x, &attrs);
}

const gpu_kernel pad_gpu_kernels[] = {
    {&pad_op, run_pad, .moves_bits = true},
    {0},
};
