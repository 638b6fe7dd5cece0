/* The CTC loss, in logarithms and double precision. A target of S labels has 2S + 1 states: a blank
 * before, between and after them. */
#include <math.h>
#include <string.h>

#include "libtensor/cpu/convert.h"
#include "libtensor/dispatch/kernel.h"
#include "libtensor/ops/loss.h"
#include "libtensor/os/parallel.h"

typedef struct ctc_job {
    const op_call *call;
    int64_t frames, batch, classes;
    int64_t most_states;
    int64_t *labels, *input_lengths, *target_lengths;
    int64_t *offsets; /* of each target in `labels` */
    char *worker_memory;
    size_t worker_size, scratch_size;
} ctc_job;

/* One sequence, and a worker's memory for it. */
typedef struct ctc_sequence {
    int64_t index, frames, states;
    int64_t *state_classes;
    double *alpha; /* [frames + 1, states]: of reaching a state after that many frames */
    double *beta;  /* [states]: of going on from a state to the end */
    double *row;   /* [classes] */
} ctc_sequence;

static size_t lay_out_sequence(ctc_sequence *sequence, const ctc_job *job, char *memory)
{
    workspace space = {memory, 0};
    sequence->state_classes = workspace_take(&space, job->most_states, sizeof(int64_t));
    sequence->alpha = workspace_take(&space, job->frames + 1, job->most_states * sizeof(double));
    sequence->beta = workspace_take(&space, job->most_states, sizeof(double));
    sequence->row = workspace_take(&space, job->classes, sizeof(double));
    return space.size;
}

static ctc_job lay_out(const op_call *call, void *scratch)
{
    const wk_tensor *x = call->inputs[0], *targets = call->inputs[1];
    ctc_job job = {
        .call = call, .frames = x->sizes[0], .batch = x->sizes[1], .classes = x->sizes[2]};
    /* A target with more labels than frames cannot be aligned, and needs no states. */
    job.most_states = 2 * min_int64(targets->sizes[targets->rank - 1], job.frames) + 1;
    workspace space = {scratch, 0};
    job.labels = workspace_take(&space, targets->numel, sizeof(int64_t));
    job.input_lengths = workspace_take(&space, job.batch, sizeof(int64_t));
    job.target_lengths = workspace_take(&space, job.batch, sizeof(int64_t));
    job.offsets = workspace_take(&space, job.batch, sizeof(int64_t));
    job.worker_size = lay_out_sequence(&(ctc_sequence){0}, &job, NULL);
    job.worker_memory = workspace_take(&space, parallel_range_count(job.batch, 1), job.worker_size);
    job.scratch_size = space.size;
    return job;
}

static void prepare_ctc(op_call *call)
{
    call->scratch_size = lay_out(call, NULL).scratch_size;
}

static void copy_integers(int64_t *to, const wk_tensor *from)
{
    wk_tensor dense = dense_tensor_over(to, WK_INT64, from);
    copy_elements(&dense, from);
}

static bool check_length(int64_t length, int64_t limit, const char *role, int64_t sequence)
{
    return (length >= 0 && length <= limit) || fail(WK_ERROR_SHAPE,
                                                    "the %s length %" PRId64 " of sequence %" PRId64
                                                    " is outside the range from 0 to %" PRId64,
                                                    role, length, sequence, limit);
}

static bool read_targets(const ctc_job *job)
{
    const wk_tensor *targets = job->call->inputs[1];
    copy_integers(job->labels, targets);
    copy_integers(job->input_lengths, job->call->inputs[2]);
    copy_integers(job->target_lengths, job->call->inputs[3]);
    bool padded = targets->rank == 2;
    int64_t offset = 0;
    for (int64_t n = 0; n < job->batch; n++) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `prepare` has no scratch
        int64_t length = job->target_lengths[n];
        int64_t room = padded ? targets->sizes[1] : targets->numel - offset;
        if (!check_length(job->input_lengths[n], job->frames, "input", n) ||
            !check_length(length, room, "target", n))
            return false;
        for (int64_t i = offset; i < offset + length; i++) {
            if (job->labels[i] < 0 || job->labels[i] >= job->classes)
                return fail(WK_ERROR_INDEX,
                            "the label %" PRId64 " of sequence %" PRId64
                            " is out of range for %" PRId64 " classes",
                            job->labels[i], n, job->classes);
        }
        job->offsets[n] = offset;
        offset += padded ? room : length;
    }
    return offset == targets->numel ||
           fail(WK_ERROR_SHAPE, "the target lengths add up to %" PRId64 ", but the targets are %s",
                offset, SHAPE_TEXT(targets));
}

/* The largest term needs no exponential, and neither does a last one that is impossible. */
static double log_add(double a, double b, double c)
{
    double high = a > b ? a : b, low = a > b ? b : a;
    double largest = high > c ? high : c, other = high > c ? c : high;
    if (largest == -INFINITY)
        return a + b + c; /* which keeps a NaN */
    return largest + log(1 + exp(low - largest) + (other == -INFINITY ? 0 : exp(other - largest)));
}

static char *element_at(const wk_tensor *x, int64_t frame, int64_t sequence, int64_t class)
{
    int64_t offset = frame * x->strides[0] + sequence * x->strides[1] + class * x->strides[2];
    return (char *)x->data + offset * element_size(x);
}

static double emission(const ctc_job *job, const ctc_sequence *sequence, int64_t frame,
                       int64_t state)
{
    const wk_tensor *x = job->call->inputs[0];
    const char *at = element_at(x, frame, sequence->index, sequence->state_classes[state]);
    return x->dtype == WK_FLOAT32 ? *(const float *)at : load_real(x->dtype, at);
}

/* Whether a path may reach `state` from two states back, with no blank between two labels. */
static bool can_skip_to(const ctc_sequence *sequence, int64_t state)
{
    return state >= 2 && state < sequence->states &&
           sequence->state_classes[state] != sequence->state_classes[state - 2];
}

/* Fills in the sequence up to its alpha, and returns the log-likelihood of its target. */
static double align(const ctc_job *job, ctc_sequence *sequence, int64_t n)
{
    const ctc_attrs *attrs = job->call->attrs;
    int64_t states = 2 * job->target_lengths[n] + 1;
    sequence->index = n;
    sequence->frames = job->input_lengths[n];
    sequence->states = states;
    if (job->target_lengths[n] > sequence->frames)
        return -INFINITY;
    double *alpha = sequence->alpha;
    for (int64_t s = 0; s < states; s++) {
        sequence->state_classes[s] = s % 2 ? job->labels[job->offsets[n] + s / 2] : attrs->blank;
        alpha[s] = s == 0 ? 0 : -INFINITY;
    }
    for (int64_t t = 0; t < sequence->frames; t++, alpha += states) {
        for (int64_t s = 0; s < states; s++)
            alpha[states + s] = emission(job, sequence, t, s) +
                                log_add(alpha[s], s > 0 ? alpha[s - 1] : -INFINITY,
                                        can_skip_to(sequence, s) ? alpha[s - 2] : -INFINITY);
    }
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only `prepare` has no scratch
    return log_add(alpha[states - 1], states > 1 ? alpha[states - 2] : -INFINITY, -INFINITY);
}

/* The gradient of a class at a frame is minus the share of the paths that go through it. */
static void write_gradient(const ctc_job *job, const ctc_sequence *sequence, double likelihood)
{
    const wk_tensor *grad = job->call->inputs[4], *output = job->call->outputs[0];
    double scale = load_real(grad->dtype, (char *)grad->data + sequence->index * grad->strides[0] *
                                                                   element_size(grad));
    int64_t states = sequence->states;
    double *beta = sequence->beta;
    for (int64_t s = 0; s < states; s++)
        beta[s] = s >= states - 2 ? 0 : -INFINITY;
    for (int64_t t = sequence->frames - 1; t >= 0; t--) {
        const double *alpha = sequence->alpha + (t + 1) * states;
        memset(sequence->row, 0, (size_t)job->classes * sizeof(double));
        for (int64_t s = 0; s < states; s++) {
            sequence->row[sequence->state_classes[s]] -=
                scale * exp(alpha[s] + beta[s] - likelihood);
            beta[s] += emission(job, sequence, t, s);
        }
        dtypes[output->dtype].store_reals(element_at(output, t, sequence->index, 0),
                                          element_size(output), sequence->row, job->classes);
        for (int64_t s = 0; s < states; s++)
            beta[s] = log_add(beta[s], s + 1 < states ? beta[s + 1] : -INFINITY,
                              can_skip_to(sequence, s + 2) ? beta[s + 2] : -INFINITY);
    }
}

static void run_sequences(void *context, int64_t begin, int64_t end, int worker)
{
    const ctc_job *job = context;
    const wk_tensor *output = job->call->outputs[0];
    ctc_sequence sequence;
    lay_out_sequence(&sequence, job, job->worker_memory + worker * job->worker_size);
    for (int64_t n = begin; n < end; n++) {
        double likelihood = align(job, &sequence, n);
        if (job->call->op == &ctc_loss_op)
            store_real(output->dtype, (char *)output->data + n * element_size(output), -likelihood);
        else if (likelihood != -INFINITY)
            write_gradient(job, &sequence, likelihood);
    }
}

static void run_ctc(const op_call *call)
{
    const wk_tensor *output = call->outputs[0];
    ctc_job job = lay_out(call, call->scratch);
    if (!read_targets(&job))
        return;
    memset(output->data, 0, (size_t)(output->numel * element_size(output)));
    parallel_for(job.batch, 1, run_sequences, &job);
}

const kernel loss_ctc_kernels[] = {
    {&ctc_loss_op, run_ctc, .prepare = prepare_ctc},
    {&ctc_loss_backward_op, run_ctc, .prepare = prepare_ctc},
    {0},
};
