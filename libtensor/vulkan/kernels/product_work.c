#include "libtensor/vulkan/kernels/product_work.h"

#include <stdlib.h>

extern const shader product_splits_shader;

_Static_assert(sizeof(product_args) <= ARGS_LIMIT, "a launch holds all phases");

enum {
    SPAN_UNIT = 32 /* the deepest tile */
};

void set_product_operands(const gpu *device, product_work *work, const wk_tensor *const *operands)
{
    for (int i = 0; i < PRODUCT_OPERANDS; i++) {
        work->args.batch.data[i] = address_of(device, operands[i]);
        work->dtypes[i] = operands[i] ? operands[i]->dtype : work->dtypes[PRODUCT_C];
    }
}

void set_product_clamp(product_work *work, bool clamps, double lowest, double highest)
{
    work->args.clamps = clamps;
    if (clamps) {
        work->args.lowest = host_number_of(lowest);
        work->args.highest = host_number_of(highest);
    }
}

/* ---- Wide accesses ---- */

/* Whether an operand lies in aligned quads along `dense`, one of its strides, with `run` items. */
static bool lies_in_quads(const product_work *work, int index, const int32_t *dense, int64_t run)
{
    const product_args *args = &work->args;
    const product_operand *own = &args->operands[index];
    int32_t others = 0;
    for (int i = 0; i < 4; i++)
        others |= (&own->outer[i] == dense ? 0 : own->outer[i]) |
                  (&own->inner[i] == dense ? 0 : own->inner[i]);
    for (uint32_t d = 0; d < args->batch.rank; d++)
        others |= args->batch.strides[d][index];
    for (int i = 0; i < work->phase_count; i++)
        others |= args->phases[i].starts[index];
    return *dense == 1 && run % 4 == 0 && others % 4 == 0 &&
           args->batch.data[index] % (4 * (address)dtypes[work->dtypes[index]].size) == 0;
}

static uint32_t choose_depthwise_reading(const product_work *work, int index)
{
    bool is_weight = index == PRODUCT_B && work->form == ROWS_ARE_PIXELS;
    return !is_weight && work->args.group_columns.size == 1 &&
                   lies_in_quads(work, index, &work->args.operands[index].group, work->args.columns)
               ? READ_WIDE
               : 0;
}

static bool is_outer_denser(const product_operand *own)
{
    return own->outer[0] != 0 && (own->inner[0] == 0 || abs(own->outer[0]) < abs(own->inner[0]));
}

/* Neighbouring pixels of a window are never read at once, since one of them can be padding. */
static uint32_t choose_reading(const product_work *work, int index)
{
    if (work->is_depthwise)
        return choose_depthwise_reading(work, index);
    const product_operand *own = &work->args.operands[index];
    const product_phase *first = work->args.phases;
    if (index == PRODUCT_A &&
        work->form == (own->is_outer_denser ? ROWS_ARE_PIXELS : ROWS_ARE_TAPS))
        return 0;
    if (!own->is_outer_denser)
        return lies_in_quads(work, index, own->inner, first->depth_sizes[0].size) ? READ_WIDE : 0;
    int64_t run = index == PRODUCT_A ? first->row_sizes[0].size : work->args.columns;
    return lies_in_quads(work, index, own->outer, run) ? READ_WIDE | READ_ALONG_OUTER : 0;
}

static void mark_layouts(product_work *work)
{
    for (int i = 0; i < PRODUCT_OPERANDS; i++) {
        product_operand *own = &work->args.operands[i];
        if (i == PRODUCT_A || i == PRODUCT_B)
            own->is_outer_denser = is_outer_denser(own);
        else
            own->is_wide = lies_in_quads(work, i, own->inner, work->args.columns);
    }
}

/* ---- Launching ---- */

static product_size measure(const product_work *work)
{
    product_size size = {(int64_t)work->args.batch.count * work->phase_count,
                         .columns = work->args.columns};
    for (int i = 0; i < work->phase_count; i++) {
        size.rows = max_int64(size.rows, work->args.phases[i].rows);
        size.depth = max_int64(size.depth, work->args.phases[i].depth);
    }
    return size;
}

static int64_t span_of_split(int64_t depth, int64_t splits)
{
    return SPAN_UNIT * max_int64(ceil_div(depth, splits * SPAN_UNIT), 1);
}

static int64_t count_quads(const product_args *args)
{
    return (int64_t)args->items.size * args->rows.size * args->quads.size;
}

static void share_out(gpu *device, product_work *work, product_size size,
                      const product_method *method)
{
    product_args *args = &work->args;
    args->phase_count = divisor_of(work->phase_count);
    args->items = divisor_of(size.items);
    args->rows = divisor_of(size.rows);
    args->quads = divisor_of(ceil_div(size.columns, 4) + (work->form == WITH_ROW_SUMS));
    args->down = divisor_of(ceil_div(size.rows, method->tile.rows));
    args->across = divisor_of(method->tile.columns ? ceil_div(size.columns, method->tile.columns)
                                                   : groups_for(count_quads(args), GROUP_SIZE));
    for (int i = 0; i < work->phase_count; i++)
        args->phases[i].span = (uint32_t)span_of_split(args->phases[i].depth, method->splits);

    /* Rounding the span up can leave the last splits with nothing. */
    args->splits =
        (uint32_t)max_int64(ceil_div(size.depth, span_of_split(size.depth, method->splits)), 1);
    bool is_narrow = is_floating(work->dtypes[PRODUCT_C]) && work->dtypes[PRODUCT_C] != WK_FLOAT64;
    args->split_bytes = (uint64_t)count_quads(args) * 4 * (is_narrow ? 4 : 8);
    if (args->splits > 1)
        args->partials = take_scratch(device, args->splits * args->split_bytes);
}

/* The order of shaders/product.glsl. */
enum {
    FORM,
    DTYPES,
    A_READING = DTYPES + PRODUCT_OPERANDS,
    B_READING,
    TILE,
    PART = TILE + 3
};

static void set_shape(uint32_t *constants, block_shape shape)
{
    constants[0] = (uint32_t)shape.rows;
    constants[1] = (uint32_t)shape.columns;
    constants[2] = (uint32_t)shape.depth;
}

static launch start_launch(const product_work *work, const shader *code)
{
    launch made = {code, work->dtypes[PRODUCT_C], .constants = {[FORM] = work->form},
                   .args = &work->args,
                   .args_size = offsetof(product_args, phases) +
                                (size_t)work->phase_count * sizeof(product_phase)};
    for (int i = 0; i < PRODUCT_OPERANDS; i++)
        made.constants[DTYPES + i] = work->dtypes[i];
    if (!work->args.batch.data[PRODUCT_RESIDUAL])
        made.constants[DTYPES + PRODUCT_RESIDUAL] = WK_BOOL;
    return made;
}

static void add_splits(gpu *device, const product_work *work)
{
    int lanes = work->args.splits > 16 ? 16 : 1;
    launch adding = start_launch(work, &product_splits_shader);
    set_shape(&adding.constants[TILE], (block_shape){1, 4, lanes});
    launch_threads(device, count_quads(&work->args) * lanes, &adding);
}

void launch_product_work(gpu *device, product_work *work)
{
    const product_args *args = &work->args;
    product_size size = measure(work);
    product_method method = choose_product_method(traits_of(device), work, size);
    share_out(device, work, size, &method);
    mark_layouts(work);

    launch multiplying = start_launch(work, method.shader);
    multiplying.group_size = method.group_size;
    if (method.tile.columns) {
        multiplying.constants[A_READING] = choose_reading(work, PRODUCT_A);
        multiplying.constants[B_READING] = choose_reading(work, PRODUCT_B);
    }
    set_shape(&multiplying.constants[TILE], method.tile);
    set_shape(&multiplying.constants[PART], method.part);
    int64_t groups = args->across.size * (method.tile.columns ? size.items * args->down.size : 1);
    launch_groups(device, groups * args->splits, &multiplying);
    if (args->splits > 1)
        add_splits(device, work);
}
