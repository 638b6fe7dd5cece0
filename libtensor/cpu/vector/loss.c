/* Huber's loss, and cross-entropy and negative log-likelihood against labels. The backward op
 * computes the softmax again, which costs less than storing it. */
#include "libtensor/ops/loss.h"

#include "libtensor/cpu/convert.h"
#include "libtensor/cpu/vector/row.h"
#include "libtensor/cpu/vector/strip.h"

/* The operands of the walk. VALUES are each sample's loss, or the gradient of that. */
enum {
    SCORES,
    LABELS,
    VALUES,
    SCORES_GRAD
};

enum {
    IGNORED = -1
};

typedef struct label_job {
    const label_loss_attrs *attrs;
    bool from_logits, is_backward;
    int64_t classes;
    line_walk walk;
    int64_t *labels;
    real *values, *weights; /* the weights are NULL if all are 1 */
    void *buffers;
    size_t scratch_size;

    /* A sample's target is `own_share` at its label, plus `even_share` at every class. */
    real own_share, even_share;
    real weight_of_classes;
    double weight_of_labels;
} label_job;

static bool is_backward(const op_call *call)
{
    return call->input_count > 3;
}

static void lay_out(label_job *job, const op_call *call, void *scratch)
{
    const wk_tensor *x = call->inputs[0];
    int dim = class_dim(x->rank);
    wk_tensor samples = collapse_dims(x, 1U << dim);
    workspace space = {scratch, 0};
    job->attrs = call->attrs;
    job->from_logits = call->op == &cross_entropy_op || call->op == &cross_entropy_backward_op;
    job->is_backward = is_backward(call);
    job->classes = x->sizes[dim];
    job->labels = workspace_take(&space, samples.numel, sizeof(int64_t));
    job->values = workspace_take(&space, samples.numel, sizeof(real));
    job->weights = call->inputs[2] ? workspace_take(&space, job->classes, sizeof(real)) : NULL;
    wk_tensor labels = dense_tensor_over(job->labels, WK_INT64, &samples);
    wk_tensor values = dense_tensor_over(job->values, REAL_DTYPE, &samples);
    line_walk_init(&job->walk, WK_ARRAY(const wk_tensor *, x, &labels, &values, call->outputs[0]),
                   is_backward(call) ? 4 : 3, dim);
    job->buffers = workspace_take(&space, (int64_t)strip_scratch_size(&job->walk, 1), 1);
    job->scratch_size = space.size;
}

static void prepare_label_loss(op_call *call)
{
    label_job job;
    lay_out(&job, call, NULL);
    call->scratch_size = job.scratch_size;
}

static real weight_of(const label_job *job, int64_t label)
{
    return job->weights ? job->weights[label] : 1;
}

static void copy_to_dense(void *memory, wk_dtype dtype, const wk_tensor *model,
                          const wk_tensor *from)
{
    wk_tensor dense = dense_tensor_over(memory, dtype, model);
    copy_elements(&dense, from);
}

static bool start_job(label_job *job, const op_call *call)
{
    const wk_tensor *labels = call->inputs[1], *weight = call->inputs[2];
    lay_out(job, call, call->scratch);
    copy_to_dense(job->labels, WK_INT64, labels, labels);
    if (weight)
        copy_to_dense(job->weights, REAL_DTYPE, weight, weight);

    double total = 0;
    int64_t counted = 0;
    for (int64_t i = 0; i < labels->numel; i++) {
        int64_t label = job->labels[i];
        if (label == job->attrs->ignore_index)
            job->labels[i] = IGNORED;
        else if (label >= 0 && label < job->classes && weight)
            total += job->weights[label];
        else if (label >= 0 && label < job->classes)
            counted++;
        else
            return fail(WK_ERROR_INDEX,
                        "the label %" PRId64 " at position %" PRId64 " is out of range for %" PRId64
                        " classes",
                        label, i, job->classes);
    }
    job->weight_of_labels = weight ? total : (double)counted;
    job->own_share = (real)(1 - job->attrs->label_smoothing);
    job->even_share = (real)(job->attrs->label_smoothing / (double)max_int64(job->classes, 1));
    total = 0;
    for (int64_t c = 0; job->even_share > 0 && c < job->classes; c++)
        total += weight_of(job, c);
    job->weight_of_classes = (real)total;
    return true;
}

static int64_t label_of(const strip *part, int64_t line)
{
    return *(const int64_t *)strip_line(part, LABELS, line);
}

/* The class weights that go with vector `index` of a strip. */
static vec weights_at(const label_job *job, const strip *part, int64_t index)
{
    if (!job->weights || part->side_by_side)
        return vec_splat(weight_of(job, index));
    return vec_load_up_to(job->weights + index * VEC_WIDTH, job->classes - index * VEC_WIDTH);
}

/* The weighted sum of the losses that all the classes would have as the label. */
static vec even_losses(const label_job *job, const strip *part, vec largest, vec log_sum)
{
    vec sum = {0};
    for (int64_t i = 0; i < part->vectors; i++) {
        vec losses = weights_at(job, part, i) * (largest - part->buffers[i] + log_sum);
        sum +=
            part->side_by_side ? losses : fill_lanes_from(losses, job->classes - i * VEC_WIDTH, 0);
    }
    return strip_total(part, sum);
}

static void loss_strip(void *context, const strip *part)
{
    const label_job *job = context;
    strip_load(part->buffers, part, SCORES, -INFINITY);
    exponential_sums sums = strip_exponentials(part, part->buffers, NULL);
    vec largest = sums.largest, log_sum = vec_log(sums.sum), even = {0};
    if (job->even_share > 0)
        even = job->even_share * even_losses(job, part, largest, log_sum);
    for (int64_t line = 0; line < part->lines; line++) {
        int64_t label = label_of(part, line);
        real *loss = (real *)strip_line(part, VALUES, line);
        *loss = 0;
        if (label == IGNORED)
            continue;
        real score =
            load_one_as(part->group->dtypes[SCORES],
                        strip_line(part, SCORES, line) + label * part->group->steps[SCORES], 0);
        real own = largest[line] - score + log_sum[line];
        *loss = job->own_share * weight_of(job, label) * own + even[line];
    }
}

/* Without a softmax, a sample's loss and its gradient involve one score alone. */
static void pick_scores(void *context, const line_group *lines)
{
    const label_job *job = context;
    const line_group group = *lines;
    const char *scores = group.data[SCORES], *labels = group.data[LABELS];
    wk_dtype dtype = group.dtypes[SCORES];
    for (int64_t j = 0; j < group.count; j++) {
        int64_t label = *(const int64_t *)(labels + j * group.strides[LABELS]);
        real *value = (real *)line_start(&group, VALUES, j);
        if (label == IGNORED)
            *value = 0;
        else if (job->is_backward)
            store_one_as(dtype,
                         line_start(&group, SCORES_GRAD, j) + label * group.steps[SCORES_GRAD], 0,
                         0 - *value * weight_of(job, label));
        else
            *value = weight_of(job, label) *
                     (0 - load_one_as(
                              dtype,
                              scores + j * group.strides[SCORES] + label * group.steps[SCORES], 0));
    }
}

static void run_label_loss(const op_call *call)
{
    label_job job;
    if (!start_job(&job, call))
        return;
    real *output = call->outputs[0]->data;
    int64_t count = call->inputs[1]->numel;
    if (job.from_logits)
        for_each_strip(&job.walk, job.buffers, 1, loss_strip, &job);
    else
        line_walk_run(&job.walk, pick_scores, &job);
    if (job.attrs->reduction == WK_REDUCTION_NONE) {
        for (int64_t i = 0; i < count; i++)
            output[i] = job.values[i];
        return;
    }
    double sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += job.values[i];
    *output = (real)(job.attrs->reduction == WK_REDUCTION_MEAN ? sum / job.weight_of_labels : sum);
}

/* With t the weighted target times the sample's gradient, this is softmax(x) * sum(t) - t. */
static void gradient_strip(void *context, const strip *part)
{
    const label_job *job = context;
    real own_lanes[VEC_WIDTH] = {0}, even_lanes[VEC_WIDTH] = {0};
    for (int64_t line = 0; line < part->lines; line++) {
        int64_t label = label_of(part, line);
        if (label == IGNORED)
            continue;
        real grad = *(const real *)strip_line(part, VALUES, line);
        own_lanes[line] = grad * job->own_share * weight_of(job, label);
        even_lanes[line] = grad * job->even_share;
    }
    vec *x = part->buffers;
    vec own = part->side_by_side ? vec_load(own_lanes) : vec_splat(own_lanes[0]);
    vec even = part->side_by_side ? vec_load(even_lanes) : vec_splat(even_lanes[0]);
    strip_load(x, part, SCORES, -INFINITY);
    vec scale = (own + even * job->weight_of_classes) / strip_exponentials(part, x, x).sum;
    for (int64_t i = 0; i < part->vectors; i++)
        x[i] *= scale;
    for (int64_t i = 0; job->even_share > 0 && i < part->vectors; i++)
        x[i] -= even * weights_at(job, part, i);
    for (int64_t line = 0; line < part->lines; line++) {
        if (label_of(part, line) != IGNORED)
            *strip_element(part, x, line, label_of(part, line)) -= own_lanes[line];
    }
    strip_store(part, SCORES_GRAD, x);
}

static void run_label_loss_backward(const op_call *call)
{
    label_job job;
    if (!start_job(&job, call))
        return;
    const wk_tensor *labels = call->inputs[1];
    copy_to_dense(job.values, REAL_DTYPE, labels, call->inputs[3]);
    for (int64_t i = 0; job.attrs->reduction == WK_REDUCTION_MEAN && i < labels->numel; i++)
        job.values[i] /= (real)job.weight_of_labels;
    if (job.from_logits) {
        for_each_strip(&job.walk, job.buffers, 1, gradient_strip, &job);
        return;
    }
    fill_elements(call->outputs[0], 0);
    line_walk_run(&job.walk, pick_scores, &job);
}

static operand_set halves_of_label_loss(const op_call *call)
{
    return is_backward(call) ? all_operands(call) : ~OUTPUT_BIT(0);
}

ALWAYS_INLINE vec huber(vec difference, const huber_attrs *attrs)
{
    vec slope = vec_clamp(difference, -(real)attrs->bound, (real)attrs->bound);
    return slope * (difference - slope * (real)0.5);
}

VECTOR_ROW(huber_row, 1, huber(a, attrs))

const kernel PER_VARIANT(loss_kernels)[] = {
    {&huber_op, run_elementwise, .row = huber_row},
    {&cross_entropy_op, run_label_loss, prepare_label_loss, TAKES_HALVES(halves_of_label_loss)},
    {&nll_loss_op, run_label_loss, prepare_label_loss, TAKES_HALVES(halves_of_label_loss)},
    {&cross_entropy_backward_op, run_label_loss_backward, prepare_label_loss,
     TAKES_HALVES(halves_of_label_loss)},
    {&nll_loss_backward_op, run_label_loss_backward, prepare_label_loss,
     TAKES_HALVES(halves_of_label_loss)},
    {0},
};
