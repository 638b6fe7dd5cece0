/* Ops that treat each instant alone stay as they are. Their inputs only have to be in step. */
#include "libtensor/base/scope.h"
#include "libtensor/ops/blocks.h"
#include "libtensor/ops/conv.h"
#include "libtensor/ops/copy.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/index.h"
#include "libtensor/ops/levels.h"
#include "libtensor/ops/matmul.h"
#include "libtensor/ops/norm.h"
#include "libtensor/ops/pad.h"
#include "libtensor/ops/pool.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/scan.h"
#include "libtensor/ops/shape.h"
#include "libtensor/ops/softmax.h"
#include "libtensor/ops/sort.h"
#include "libtensor/ops/view.h"
#include "trace/passes/timeline.h"

#define IS_ONE_OF(op, ...) is_listed(op, (const op_def *[]){__VA_ARGS__, NULL})

static bool is_listed(const op_def *op, const op_def *const *list)
{
    while (*list && *list != op)
        list++;
    return *list;
}

/* The one dimension of its first input that an op works along, or -1. */
static int dim_of_op(const trace_node *node)
{
    const op_def *op = node->op;
    if (op == &topk_op)
        return ((const topk_attrs *)node->attrs)->dim;
    bool starts_with_dim = /* its attributes do */
        IS_ONE_OF(op, &slice_op, &select_op, &slice_scatter_op, &cat_op, &roll_op, &unfold_op,
                  &softmax_op, &log_softmax_op, &cumsum_op, &cumprod_op, &index_select_op,
                  &embedding_op);
    return starts_with_dim ? *(const int *)node->attrs : -1;
}

static bool is_in_list(wk_dims dims, int dim)
{
    bool found = false;
    for (int i = 0; i < dims.count; i++)
        found |= dims.items[i] == dim;
    return found;
}

/* Whether the op is known to give the same result in pieces, where `dim` of that input is cut. */
static bool keeps_instants_apart(const trace_node *node, int input, int dim)
{
    const op_def *op = node->op;
    int from_end = node->inputs[input]->shape.count - dim;
    if (op->size_rule == elementwise_sizes ||
        IS_ONE_OF(op, &convert_op, &contiguous_op, &copy_op, &detach_op, &full_like_op, &permute_op,
                  &wrap_index_op))
        return true;
    if (op == &matmul_op)
        return from_end != 1 + input;
    if (input == 1 && IS_ONE_OF(op, &index_select_op, &embedding_op))
        return true;
    if (input > 0 && !IS_ONE_OF(op, &cat_op, &slice_scatter_op))
        return false;
    if (dim_of_op(node) >= 0)
        return dim != dim_of_op(node);
    if (IS_ONE_OF(op, &sum_op, &mean_op, &prod_op, &amax_op, &amin_op, &any_op, &all_op,
                  &max_dim_op, &min_dim_op, &norm_op, &mean_square_op))
        return !(((const reduce_attrs *)node->attrs)->dims >> dim & 1);
    if (IS_ONE_OF(op, &layer_norm_op, &rms_norm_op))
        return from_end > ((const norm_attrs *)node->attrs)->dims;
    if (IS_ONE_OF(op, &linear_op, &block_linear_op))
        return from_end > 1;
    if (IS_ONE_OF(op, &conv_op, &conv_transpose_op, &max_pool_op, &avg_pool_op, &group_norm_op))
        return dim == 0;
    if (op == &flip_op)
        return !is_in_list(((const flip_attrs *)node->attrs)->dims, dim);

    /* These show in the length of their result if they act along time. */
    return IS_ONE_OF(op, &batch_norm_op, &quantize_op, &dequantize_op, &repeat_op);
}

static bool has_same_length(const timeline *a, const timeline *b)
{
    return a && a->rate == b->rate && a->excess == b->excess;
}

/* The lead that all inputs can have, and the end of the one that is the least settled. */
static bool find_common_line(const streamer *self, const trace_node *node, timeline *common)
{
    for (int i = 0; i < node->input_count; i++) {
        const timeline *line = timeline_of(self, node->inputs[i]);
        if (!line)
            continue;
        if (common->rate == 0)
            *common = *line;
        if (!keeps_instants_apart(node, i, line->dim) || !has_same_length(line, common))
            return false;
        common->lead = min_int64(common->lead, line->lead);
        if (line->settled < common->settled)
            settle(common, line->settled, line);
    }
    for (int i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && !has_same_length(timeline_of(self, node->outputs[i]), common))
            return false;
    }
    return true;
}

void stream_each_instant(streamer *self, trace_node *node)
{
    timeline common = {0};
    if (!find_common_line(self, node, &common)) {
        refuse_to_stream(node,
                         "it works along \"%s\", and is none of the ops that only look back there",
                         self->axis->name);
        return;
    }
    wk_tensor **prefixes = scope_allocate((size_t)node->input_count, sizeof(wk_tensor *));
    bool knows_prefixes = true;
    for (int i = 0; i < node->input_count && !failed(); i++) {
        if (!timeline_of(self, node->inputs[i]))
            continue;
        timeline line = *timeline_of(self, node->inputs[i]);
        node->inputs[i] = delay_to_lead(self, node, node->inputs[i], &line, common.lead);
        prefixes[i] = line.prefix;
        knows_prefixes &= line.prefix != NULL;
    }
    bool evaluates = common.lead > 0 && knows_prefixes && !failed();
    wk_tensor **results = evaluates ? evaluate_node(node, prefixes) : NULL;
    for (int i = 0; i < node->output_count; i++) {
        timeline *line = timeline_of(self, node->outputs[i]);
        if (!line)
            continue;
        line->lead = common.lead;
        settle(line, common.settled, &common);
        line->prefix = common.lead == 0 ? empty_prefix(node->outputs[i], line->dim)
                       : results        ? results[i]
                                        : NULL;
    }
}
