#include "libtensor/ops/random.h"

#include <math.h>
#include <wick/copy.h>

#include "libtensor/base/options.h"
#include "libtensor/base/scope.h"
#include "libtensor/dispatch/apply.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/size_check.h"
#include "libtensor/ops/view.h"

/* Applies an op on `device`, to `x` if that is not NULL. */
static wk_tensor *draw(wk_generator *generator, const op_def *op, wk_tensor *x, wk_device device,
                       const void *attrs)
{
    if (!OPTIONAL(generator))
        return NULL;
    swap_generator(generator);
    wk_tensor *result = apply_on(device, op, &x, x ? 1 : 0, attrs);
    swap_generator(generator);
    return result;
}

static bool infer_noise(op_call *call)
{
    const noise_attrs *attrs = call->attrs;
    return describe_output(call, 0, attrs->dtype, concrete_dims(attrs->shape)) &&
           check_dtype_in(call->outputs[0], DTYPES_FLOATING, "the tensor");
}

static void noise_sizes(const op_call *call, extents *outputs)
{
    outputs[0] = ((const noise_attrs *)call->attrs)->shape;
}

#define NOISE_ATTRS                                                        \
    ATTRS(noise_attrs, ATTR(noise_attrs, shape), ATTR(noise_attrs, dtype), \
          ATTR(noise_attrs, offset), ATTR(noise_attrs, scale))

const op_def uniform_op = {"uniform", OP_RANDOM, NOISE_ATTRS, .infer = infer_noise,
                           .size_rule = noise_sizes};
const op_def normal_op = {"normal", OP_RANDOM, NOISE_ATTRS, .infer = infer_noise,
                          .size_rule = noise_sizes};

double largest_uniform(const noise_attrs *attrs)
{
    double high = attrs->offset + attrs->scale;
    for (double step = attrs->scale * (attrs->dtype == WK_FLOAT64 ? 0x1p-53 : 0x1p-24);
         step > 0 && step <= attrs->scale;) {
        int64_t element;
        store_real(attrs->dtype, &element, high - step);
        if (load_real(attrs->dtype, &element) < high)
            return load_real(attrs->dtype, &element);
        step *= 2;
    }
    return attrs->offset;
}

static wk_tensor *new_noise(const op_def *op, extents shape, const wk_tensor *model,
                            const wk_tensor_opts *opts)
{
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    noise_attrs attrs = {shape, dtype_or(&options, model ? model->dtype : WK_FLOAT32), 0, 1};
    wk_device device = device_or(&options, model ? device_to_meet(model) : WK_CPU);
    return finish_creation(draw(options.generator, op, NULL, device, &attrs), &options);
}

wk_tensor *standard_normal(extents shape, const wk_tensor_opts *opts)
{
    return new_noise(&normal_op, shape, NULL, opts);
}

wk_tensor *wk_rand(wk_dims shape, const wk_tensor_opts *opts)
{
    API_CALL;
    return new_noise(&uniform_op, fixed_extents(shape), NULL, opts);
}

wk_tensor *wk_randn(wk_dims shape, const wk_tensor_opts *opts)
{
    API_CALL;
    return standard_normal(fixed_extents(shape), opts);
}

wk_tensor *wk_rand_dynamic(wk_tensor *shape, const wk_tensor_opts *opts)
{
    API_CALL;
    extents sizes;
    if (!READY(shape) || !extents_in(shape, "the shape", &sizes))
        return NULL;
    return new_noise(&uniform_op, sizes, NULL, opts);
}

wk_tensor *wk_randn_dynamic(wk_tensor *shape, const wk_tensor_opts *opts)
{
    API_CALL;
    extents sizes;
    return READY(shape) && extents_in(shape, "the shape", &sizes) ? standard_normal(sizes, opts)
                                                                  : NULL;
}

wk_tensor *wk_rand_like(wk_tensor *x, const wk_tensor_opts *opts)
{
    API_CALL;
    return READY(x) ? new_noise(&uniform_op, extents_of(x), x, opts) : NULL;
}

wk_tensor *wk_randn_like(wk_tensor *x, const wk_tensor_opts *opts)
{
    API_CALL;
    return READY(x) ? new_noise(&normal_op, extents_of(x), x, opts) : NULL;
}

static wk_tensor *fill_with_noise(wk_tensor *x, const op_def *op, double offset, double scale,
                                  wk_generator *generator)
{
    noise_attrs attrs = {extents_of(x), x->dtype, offset, scale};
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_copy_(x, draw(generator, op, NULL, x->device, &attrs)));
}

wk_tensor *wk_uniform_(wk_tensor *x, double low, double high, wk_generator *generator)
{
    API_CALL;
    if (!READY(x))
        return NULL;
    if (!(low <= high) || !isfinite(high - low))
        return fail_null(WK_ERROR_ARGUMENT, "there is no finite range from %g to %g", low, high);
    return fill_with_noise(x, &uniform_op, low, high - low, generator);
}

wk_tensor *wk_normal_(wk_tensor *x, double mean, double std, wk_generator *generator)
{
    API_CALL;
    if (!READY(x))
        return NULL;
    if (!(std >= 0))
        return fail_null(WK_ERROR_ARGUMENT, "the standard deviation %g is not 0 or more", std);
    return fill_with_noise(x, &normal_op, mean, std, generator);
}

static bool infer_integers(op_call *call)
{
    const randint_attrs *attrs = call->attrs;
    return describe_output(call, 0, WK_INT64, concrete_dims(attrs->shape));
}

static void integers_sizes(const op_call *call, extents *outputs)
{
    outputs[0] = ((const randint_attrs *)call->attrs)->shape;
}

#define RANDINT_ATTRS                                                          \
    ATTRS(randint_attrs, ATTR(randint_attrs, shape), ATTR(randint_attrs, low), \
          ATTR(randint_attrs, high))

const op_def randint_op = {"randint", OP_RANDOM, RANDINT_ATTRS, .infer = infer_integers,
                           .size_rule = integers_sizes};
const op_def randperm_op = {"randperm", OP_RANDOM, RANDINT_ATTRS, .infer = infer_integers,
                            .size_rule = integers_sizes};

/* A floating dtype holds all integers up to a value if it holds that and the one before. */
static bool holds_integers_up_to(wk_dtype dtype, int64_t value)
{
    int64_t element, nearer = value - (value > 0) + (value < 0);
    store_integer(dtype, &element, value);
    if (load_integer(dtype, &element) != value || (value < 0 && !dtypes[dtype].is_signed))
        return false;
    store_integer(dtype, &element, nearer);
    return load_integer(dtype, &element) == nearer;
}

static bool check_integers(wk_dims range, wk_dims type, const char *role)
{
    int64_t low = range.items[0], high = range.items[1];
    wk_dtype dtype = (wk_dtype)type.items[0];
    if (low >= high)
        return fail(WK_ERROR_ARGUMENT, "%s from %" PRId64 " up to %" PRId64 " is empty", role, low,
                    high);
    return (holds_integers_up_to(dtype, low) && holds_integers_up_to(dtype, high - 1)) ||
           fail(WK_ERROR_ARGUMENT, "%s cannot hold every integer from %" PRId64 " to %" PRId64,
                wk_dtype_name(dtype), low, high - 1);
}

/* In a branch that is not taken, a dynamic range may be empty. */
static bool check_range(const randint_attrs *attrs, wk_dtype dtype)
{
    extents range = EXTENTS(attrs->low, attrs->high), type = EXTENTS(fixed_extent(dtype));
    if (!is_speculating() || are_fixed(range) || attrs->low.concrete < attrs->high.concrete)
        return check_sizes_with(check_integers, range, type, "the range");
    keep_size_check(check_integers, range, type, "the range");
    return !failed();
}

static wk_tensor *new_integers(const op_def *op, randint_attrs attrs, const wk_tensor *model,
                               const wk_tensor_opts *opts)
{
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    wk_dtype dtype = dtype_or(&options, model ? model->dtype : WK_INT64);
    wk_device device = device_or(&options, model ? device_to_meet(model) : WK_CPU);
    if (failed() || !check_dtype(dtype) || !check_range(&attrs, dtype))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *result = wk_to(draw(options.generator, op, NULL, device, &attrs), dtype);
    return wk_scope_return(scope, finish_creation(result, &options));
}

wk_tensor *wk_randint(int64_t low, int64_t high, wk_dims shape, const wk_tensor_opts *opts)
{
    API_CALL;
    randint_attrs attrs = {fixed_extents(shape), fixed_extent(low), fixed_extent(high)};
    return new_integers(&randint_op, attrs, NULL, opts);
}

wk_tensor *wk_randint_dynamic(wk_tensor *low, wk_tensor *high, wk_tensor *shape,
                              const wk_tensor_opts *opts)
{
    API_CALL;
    randint_attrs attrs;
    if (!READY(low, high, shape) || !extent_in(low, "low", &attrs.low) ||
        !extent_in(high, "high", &attrs.high) || !extents_in(shape, "the shape", &attrs.shape))
        return NULL;
    return new_integers(&randint_op, attrs, NULL, opts);
}

wk_tensor *wk_randint_like(wk_tensor *x, int64_t low, int64_t high, const wk_tensor_opts *opts)
{
    API_CALL;
    if (!READY(x))
        return NULL;
    randint_attrs attrs = {extents_of(x), fixed_extent(low), fixed_extent(high)};
    return new_integers(&randint_op, attrs, x, opts);
}

static wk_tensor *new_permutation(extent n, const wk_tensor_opts *opts)
{
    randint_attrs attrs = {EXTENTS(n), fixed_extent(0), extent_max(n, fixed_extent(1))};
    return new_integers(&randperm_op, attrs, NULL, opts);
}

wk_tensor *wk_randperm(int64_t n, const wk_tensor_opts *opts)
{
    API_CALL;
    return new_permutation(fixed_extent(n), opts);
}

wk_tensor *wk_randperm_dynamic(wk_tensor *n, const wk_tensor_opts *opts)
{
    API_CALL;
    extent count;
    return READY(n) && extent_in(n, "n", &count) ? new_permutation(count, opts) : NULL;
}

static bool infer_bernoulli(op_call *call)
{
    return describe_output(call, 0, call->inputs[0]->dtype, shape_of(call->inputs[0]));
}

const op_def bernoulli_op = {"bernoulli", OP_RANDOM, DTYPES_FLOATING, .infer = infer_bernoulli,
                             .size_rule = sizes_like_input};

wk_tensor *wk_bernoulli(wk_tensor *probabilities, wk_generator *generator)
{
    API_CALL;
    return READY(probabilities)
               ? draw(generator, &bernoulli_op, probabilities, WK_INFER_DEVICE, NULL)
               : NULL;
}

bool check_probability(double p)
{
    return (p >= 0 && p <= 1) || fail(WK_ERROR_ARGUMENT, "the probability %g is outside [0, 1]", p);
}

wk_tensor *wk_bernoulli_(wk_tensor *x, double p, wk_generator *generator)
{
    API_CALL;
    if (!READY(x) || !check_probability(p))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_tensor *probabilities = expand_to(wk_to(wk_scalar(p), WK_FLOAT32), extents_of(x));
    wk_tensor *draws =
        probabilities ? draw(generator, &bernoulli_op, probabilities, x->device, NULL) : NULL;
    return wk_scope_return(scope, wk_copy_(x, draws));
}

static bool infer_multinomial(op_call *call)
{
    const multinomial_attrs *attrs = call->attrs;
    const wk_tensor *weights = call->inputs[0];
    int64_t classes = weights->sizes[1], count = attrs->count.concrete;
    bool need_not_fit =
        is_speculating() && !(is_fixed(attrs->count) && is_fixed(extent_of(weights, 1)));
    if (!need_not_fit && (count <= 0 || classes == 0 || (!attrs->replacement && count > classes)))
        return fail(WK_ERROR_ARGUMENT,
                    "%" PRId64 " samples cannot be drawn from %" PRId64 " classes %s replacement",
                    count, classes, attrs->replacement ? "with" : "without");
    return describe_output(call, 0, WK_INT64, WK_DIMS(weights->sizes[0], max_int64(count, 0)));
}

static void multinomial_sizes(const op_call *call, extents *outputs)
{
    const multinomial_attrs *attrs = call->attrs;
    outputs[0] = EXTENTS(extent_of(call->inputs[0], 0), attrs->count);
}

const op_def multinomial_op = {
    "multinomial",
    OP_RANDOM,
    DTYPES_FLOATING,
    ATTRS(multinomial_attrs, ATTR(multinomial_attrs, count), ATTR(multinomial_attrs, replacement)),
    .infer = infer_multinomial,
    .size_rule = multinomial_sizes};

static wk_tensor *draw_classes(wk_tensor *weights, multinomial_attrs attrs, wk_generator *generator)
{
    if (!READY(weights) || !check_rank(weights, 1, 2, "the weights"))
        return NULL;
    if (weights->rank == 2)
        return draw(generator, &multinomial_op, weights, WK_INFER_DEVICE, &attrs);
    wk_scope *scope = wk_scope_open();
    wk_tensor *row = draw_classes(wk_unsqueeze(weights, 0), attrs, generator);
    return wk_scope_return(scope, wk_select(row, 0, 0));
}

wk_tensor *wk_multinomial(wk_tensor *weights, int64_t num_samples, bool replacement,
                          wk_generator *generator)
{
    API_CALL;
    return draw_classes(weights, (multinomial_attrs){fixed_extent(num_samples), replacement},
                        generator);
}

wk_tensor *wk_multinomial_dynamic(wk_tensor *weights, wk_tensor *num_samples, bool replacement,
                                  wk_generator *generator)
{
    API_CALL;
    multinomial_attrs attrs = {.replacement = replacement};
    if (!READY(weights, num_samples) || !extent_in(num_samples, "num_samples", &attrs.count))
        return NULL;
    return draw_classes(weights, attrs, generator);
}

static bool infer_dropout(op_call *call)
{
    const wk_tensor *x = call->inputs[0];
    return describe_output_like(call, 0, x->dtype, x) && describe_output_like(call, 1, x->dtype, x);
}

const op_def dropout_op = {"dropout",
                           OP_RANDOM,
                           DTYPES_FLOATING,
                           ATTRS(dropout_attrs, ATTR(dropout_attrs, p)),
                           .infer = infer_dropout,
                           .size_rule = sizes_like_input};

wk_tensor *wk_dropout(wk_tensor *x, double p, bool training)
{
    API_CALL;
    if (!READY(x) || !check_probability(p))
        return NULL;
    if (!training || p == 0)
        return wk_share(x);
    wk_scope *scope = wk_scope_open();
    wk_tensor *outputs[2];
    apply_multi(&dropout_op, INPUTS(x), &(dropout_attrs){p}, outputs, 2);
    return wk_scope_return(scope, outputs[0]);
}
