/* Indexing along one dimension. */
#include "libtensor/ops/index.h"
#include "libtensor/dispatch/casting.h"

#include <wick/copy.h>
#include <wick/view.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/dispatch/write.h"
#include "libtensor/ops/elementwise.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

#define INDEX_ATTRS ATTRS(index_attrs, ATTR(index_attrs, dim), ATTR(index_attrs, accumulate))

wk_tensor *as_index(wk_tensor *index)
{
    if (index && index->dtype != WK_INT64 && index->dtype != WK_INT32)
        return fail_null(WK_ERROR_DTYPE, "the index is %s; it must be int64 or int32",
                         wk_dtype_name(index->dtype));
    return wk_to(index, WK_INT64);
}

/* PyTorch lets a tensor with no dimensions stand for a vector of one element. */
static wk_tensor *at_least_vector(wk_tensor *x)
{
    return x && x->rank == 0 ? wk_unsqueeze(x, 0) : x;
}

static wk_tensor *with_rank_of(wk_tensor *result, const wk_tensor *model)
{
    return model->rank == 0 ? wk_reshape(result, WK_NO_DIMS) : result;
}

wk_dims selected_shape(wk_dims x, int dim, wk_dims index)
{
    wk_dims shape = dims_without(x, dim);
    for (int d = 0; d < index.count; d++)
        shape = dims_with(shape, dim + d, index.items[d]);
    return shape;
}

extents selected_extents(extents x, int dim, extents index)
{
    extents shape = extents_without(x, dim);
    for (int d = 0; d < index.count; d++)
        shape = extents_with(shape, dim + d, index.items[d]);
    return shape;
}

static void index_select_sizes(const op_call *call, extents *outputs)
{
    const index_attrs *attrs = call->attrs;
    outputs[0] =
        selected_extents(extents_of(call->inputs[0]), attrs->dim, extents_of(call->inputs[1]));
}

static bool find_selected_shape(const op_call *call, wk_dims *shape)
{
    const index_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *index = call->inputs[1];
    if (!check_rank_limit(x->rank - 1 + index->rank))
        return false;
    *shape = selected_shape(shape_of(x), attrs->dim, shape_of(index));
    return true;
}

static bool infer_index_select(op_call *call)
{
    wk_dims shape;
    return find_selected_shape(call, &shape) &&
           describe_output(call, 0, call->inputs[0]->dtype, shape);
}

const op_def index_select_op = {"index_select", INDEX_ATTRS, .infer = infer_index_select,
                                .size_rule = index_select_sizes};

wk_tensor *select_at(wk_tensor *x, int dim, wk_tensor *index)
{
    return READY(x, index) ? apply(&index_select_op, INPUTS(x, index), &(index_attrs){dim, false})
                           : NULL;
}

wk_tensor *wk_index_select(wk_tensor *x, int dim, wk_tensor *index)
{
    API_CALL;
    if (!READY(x, index) || !wrap_dim(&dim, x->rank) || !check_rank(index, 0, 1, "the index"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *result = select_at(at_least_vector(x), dim, at_least_vector(as_index(index)));
    return wk_scope_return(scope, with_rank_of(result, x));
}

void wk_embedding_opts_init(wk_embedding_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_embedding_opts, opts, size, .padding_idx = WK_NO_PADDING_IDX);
}

const op_def embedding_op = {"embedding",
                             ATTRS(embedding_attrs, ATTR(embedding_attrs, padding_idx),
                                   ATTR(embedding_attrs, scale_grad_by_freq)),
                             .infer = infer_index_select, .size_rule = index_select_sizes};

bool wrap_padding_idx(int64_t *index, int64_t rows)
{
    if (*index != WK_NO_PADDING_IDX && (*index < -rows || *index >= rows))
        return fail(WK_ERROR_INDEX,
                    "the padding index %" PRId64 " is out of range for %" PRId64 " rows", *index,
                    rows);
    *index = *index == WK_NO_PADDING_IDX ? -1 : *index < 0 ? *index + rows : *index;
    return true;
}

wk_tensor *wk_embedding(wk_tensor *input, wk_tensor *weight, const wk_embedding_opts *opts)
{
    API_CALL;
    wk_embedding_opts options = READ_OPTS(wk_embedding_opts, opts);
    if (!READY(input, weight) || !check_rank(weight, 2, 2, "the weight"))
        return NULL;
    embedding_attrs attrs = {.padding_idx = options.padding_idx,
                             .scale_grad_by_freq = options.scale_grad_by_freq};
    bool counts_rows = options.padding_idx != WK_NO_PADDING_IDX;
    if (!wrap_padding_idx(&attrs.padding_idx,
                          counts_rows ? read_extent(extent_of(weight, 0), NULL) : 0))
        return NULL;

    wk_scope *scope = wk_scope_open();
    wk_tensor *index = as_index(input);
    return wk_scope_return(scope,
                           index ? apply(&embedding_op, INPUTS(weight, index), &attrs) : NULL);
}

static bool infer_index_write(op_call *call)
{
    const wk_tensor *x = call->inputs[0], *source = call->inputs[2];
    wk_dims shape;
    if (!find_selected_shape(call, &shape) || !check_same_dtype(source, x, "the source"))
        return false;
    if (!broadcasts_to(shape_of(source), shape))
        return fail(WK_ERROR_SHAPE, "the values %s do not broadcast to the indexed shape %s",
                    SHAPE_TEXT(source), DIMS_TEXT(shape));
    return describe_written(call, x, source);
}

const op_def index_write_op = {"index_write", INDEX_ATTRS, .infer = infer_index_write,
                               .size_rule = sizes_like_input};

static wk_tensor *write_indexed(const op_def *op, wk_tensor *x, wk_tensor *index, wk_tensor *source,
                                index_attrs attrs)
{
    return READY(x, index, source) ? apply(op, INPUTS(x, index, source), &attrs) : NULL;
}

wk_tensor *write_at(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source, bool accumulate)
{
    return write_indexed(&index_write_op, x, index, source, (index_attrs){dim, accumulate});
}

/* Unlike an elementwise kernel, these cannot read an operand that they are overwriting. */
static wk_tensor *apart_from(wk_tensor *operand, const wk_tensor *target)
{
    return !this_thread.tracer && may_overlap(operand, target) ? wk_clone(operand) : operand;
}

wk_tensor *write_indexed_in_place(const op_def *op, wk_tensor *x, wk_tensor *index,
                                  wk_tensor *source, index_attrs attrs)
{
    if (!READY(x, index, source))
        return NULL;
    index = apart_from(index, x);
    source = apart_from(source, x);
    return failed() ? NULL : apply_in_place(x, op, INPUTS(x, index, source), &attrs);
}

/* How one of the eight public functions that write differs from the others. */
enum {
    ACCUMULATES = 1 << 0,
    IN_PLACE = 1 << 1
};

static wk_tensor *finish_write(const op_def *op, wk_tensor *x, int dim, wk_tensor *index,
                               wk_tensor *source, unsigned manner)
{
    index_attrs attrs = {dim, manner & ACCUMULATES};
    if (manner & IN_PLACE)
        return write_indexed_in_place(op, at_least_vector(x), index, source, attrs) ? x : NULL;
    return with_rank_of(write_indexed(op, at_least_vector(x), index, source, attrs), x);
}

static bool check_items_fit(const wk_tensor *x, int dim, const wk_tensor *index,
                            const wk_tensor *source)
{
    extents shape = x->rank > 0 ? extents_of(x) : EXTENTS(fixed_extent(1));
    shape.items[dim] = element_count_of(index);
    return check_extents(source, shape, "the source");
}

static wk_tensor *write_items(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source,
                              unsigned manner)
{
    if (!READY(x, index, source) || !wrap_dim(&dim, x->rank) ||
        !check_rank(index, 0, 1, "the index"))
        return NULL;
    wk_scope *scope = wk_scope_open();
    AUTOCAST(manner == 0 && x->dtype != source->dtype ? OP_AUTOCAST_FLOAT32 : 0, &x, &source);
    source = at_least_vector(source);
    check_items_fit(x, dim, index, source);
    return wk_scope_return(scope, finish_write(&index_write_op, x, dim,
                                               at_least_vector(as_index(index)), source, manner));
}

wk_tensor *wk_index_copy(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source)
{
    API_CALL;
    return write_items(x, dim, index, source, 0);
}

wk_tensor *wk_index_copy_(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source)
{
    API_CALL;
    return write_items(x, dim, index, source, IN_PLACE);
}

wk_tensor *wk_index_add(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source)
{
    API_CALL;
    return write_items(x, dim, index, source, ACCUMULATES);
}

wk_tensor *wk_index_add_(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source)
{
    API_CALL;
    return write_items(x, dim, index, source, ACCUMULATES | IN_PLACE);
}

/* Whether `index` has the rank of `x`, and is no larger in any dimension but `free_dim`. */
static bool check_index_fits(const wk_tensor *index, const wk_tensor *x, int free_dim,
                             const char *role)
{
    bool fits = index->rank == x->rank;
    for (int d = 0; fits && d < x->rank; d++)
        fits = d == free_dim || index->sizes[d] <= x->sizes[d];
    return fits || fail(WK_ERROR_SHAPE, "the index %s does not fit within %s %s", SHAPE_TEXT(index),
                        role, SHAPE_TEXT(x));
}

static bool infer_gather(op_call *call)
{
    const index_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *index = call->inputs[1];
    return check_index_fits(index, x, attrs->dim, "the input") &&
           describe_output(call, 0, x->dtype, shape_of(index));
}

static void gather_sizes(const op_call *call, extents *outputs)
{
    outputs[0] = extents_of(call->inputs[1]);
}

const op_def gather_op = {"gather", INDEX_ATTRS, .infer = infer_gather, .size_rule = gather_sizes};

wk_tensor *wk_gather(wk_tensor *x, int dim, wk_tensor *index)
{
    API_CALL;
    if (!READY(x, index) || !wrap_dim(&dim, x->rank))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *inputs[] = {at_least_vector(x), at_least_vector(as_index(index))};
    wk_tensor *result = apply(&gather_op, inputs, 2, &(index_attrs){dim, false});
    return wk_scope_return(scope, with_rank_of(result, index));
}

static bool infer_scatter(op_call *call)
{
    const index_attrs *attrs = call->attrs;
    const wk_tensor *x = call->inputs[0], *index = call->inputs[1], *source = call->inputs[2];
    return check_index_fits(index, x, attrs->dim, "the input") &&
           check_index_fits(index, source, -1, "the source") &&
           check_same_dtype(source, x, "the source") && describe_output_like(call, 0, x->dtype, x);
}

const op_def scatter_op = {"scatter", INDEX_ATTRS, .infer = infer_scatter,
                           .size_rule = sizes_like_input};

static wk_tensor *write_elements(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source,
                                 unsigned manner)
{
    if (!READY(x, index, source) || !wrap_dim(&dim, x->rank) ||
        !check_number_fits(source, x->dtype))
        return NULL;
    wk_scope *scope = wk_scope_open();
    if (source->is_number)
        source = expand_to(wk_to(source, x->dtype), extents_of(index));
    index = at_least_vector(as_index(index));
    return wk_scope_return(
        scope, finish_write(&scatter_op, x, dim, index, at_least_vector(source), manner));
}

wk_tensor *wk_scatter(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source)
{
    API_CALL;
    return write_elements(x, dim, index, source, 0);
}

wk_tensor *wk_scatter_(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source)
{
    API_CALL;
    return write_elements(x, dim, index, source, IN_PLACE);
}

wk_tensor *wk_scatter_add(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source)
{
    API_CALL;
    return write_elements(x, dim, index, source, ACCUMULATES);
}

wk_tensor *wk_scatter_add_(wk_tensor *x, int dim, wk_tensor *index, wk_tensor *source)
{
    API_CALL;
    return write_elements(x, dim, index, source, ACCUMULATES | IN_PLACE);
}
