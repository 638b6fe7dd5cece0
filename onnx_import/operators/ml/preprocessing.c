/* What prepares the features in a pipeline of scikit-learn's. They lie along the last axis. */
#include <math.h>

#include "libtensor/ops/size_check.h"
#include "onnx_import/operators/tensors.h"

/* That an attribute has one number for all the features of `x`, or one for each. */
static bool check_feature_count(wk_dims values, wk_dims x, const char *name)
{
    int64_t count = dims_product(values, 0, values.count);
    return count == 1 || count == (x.count > 0 ? x.items[x.count - 1] : 1) ||
           fail(WK_ERROR_SHAPE, "%s has %" PRId64 " items, which does not suit %s", name, count,
                DIMS_TEXT(x));
}

static bool check_features(const wk_tensor *values, const wk_tensor *x, const char *name)
{
    return check_shapes_with(check_feature_count, values, x, name);
}

static wk_tensor *for_features(wk_tensor *values, const wk_tensor *x, const char *name)
{
    return !failed() && check_features(values, x, name) ? values : NULL;
}

static void import_scaler(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    wk_tensor *offset = for_features(real_vector(reals_attribute(call, "offset")), x, "offset");
    wk_tensor *scale = for_features(real_vector(reals_attribute(call, "scale")), x, "scale");
    call->outputs[0] = wk_to(wk_mul(wk_sub(x, offset), scale), WK_FLOAT32);
}

static void import_imputer(import_call *call)
{
    wk_tensor *x = call->inputs[0], *missing, *values;
    if (is_floating(x->dtype)) {
        double mark = real_attribute(call, "replaced_value_float", 0);
        missing = isnan(mark) ? wk_isnan(x) : wk_eq(x, wk_scalar(mark));
        values = real_vector(reals_attribute(call, "imputed_value_floats"));
    } else {
        missing = wk_eq(x, wk_scalar_int(int_attribute(call, "replaced_value_int64", 0)));
        values = int_vector(ints_attribute(call, "imputed_value_int64s"));
    }
    values = for_features(values, x, "the list of imputed values");
    call->outputs[0] = wk_where(missing, wk_type_as(values, x), x);
}

/* A row whose norm is 0 stays as it is. */
static void import_normalizer(import_call *call)
{
    int order = choice_attribute(call, "norm", CHOICES("MAX", "L1", "L2"));
    if (!check_rank(call->inputs[0], 1, 2, "the input"))
        return;
    wk_tensor *x = wk_to(call->inputs[0], WK_FLOAT32);
    wk_tensor *norm = order ? wk_norm(x, order, WK_DIMS(-1), true) : wk_amax(x, WK_DIMS(-1), true);
    call->outputs[0] = wk_div(x, wk_masked_fill(norm, wk_eq(norm, wk_scalar(0)), 1));
}

static void import_binarizer(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    call->outputs[0] = wk_type_as(wk_gt(x, wk_scalar(real_attribute(call, "threshold", 0))), x);
}

static void import_one_hot_encoder(import_call *call)
{
    if (!require_attribute(call, "cats_int64s"))
        return;
    wk_tensor *x = wk_unsqueeze(wk_to(call->inputs[0], WK_INT64), -1);
    wk_tensor *matches = wk_eq(x, int_vector(ints_attribute(call, "cats_int64s")));
    if (!int_attribute(call, "zeros", 1) && has_untraced_values(matches) &&
        wk_item_int(wk_all(wk_any(matches, WK_DIMS(-1), false), WK_NO_DIMS, false)) == 0)
        record_error(WK_ERROR_INDEX, "a value is none of the categories");
    call->outputs[0] = wk_to(matches, WK_FLOAT32);
}

/* The list of floats `reals`, or else that of integers `integers`. */
static wk_tensor *either_list(const import_call *call, const char *reals, const char *integers)
{
    if (has_attribute(call, reals))
        return real_vector(reals_attribute(call, reals));
    return require_attribute(call, integers) ? int_vector(ints_attribute(call, integers)) : NULL;
}

static void import_label_encoder(import_call *call)
{
    wk_tensor *x = wk_unsqueeze(call->inputs[0], -1);
    wk_tensor *keys = either_list(call, "keys_floats", "keys_int64s");
    wk_tensor *values = either_list(call, "values_floats", "values_int64s");
    if (failed() || !check_shape(values, WK_DIMS(wk_size(keys, 0)), "the values"))
        return;
    wk_tensor *fallback = is_floating(values->dtype)
                              ? wk_scalar(real_attribute(call, "default_float", -0.0))
                              : wk_scalar_int(int_attribute(call, "default_int64", -1));
    wk_tensor *matches = wk_logical_or(wk_eq(x, keys), wk_logical_and(wk_isnan(x), wk_isnan(keys)));
    wk_tensor *found = wk_index(values, WK_TENSORS(wk_argmax(wk_to(matches, WK_INT32), -1, false)));
    call->outputs[0] = wk_where(wk_any(matches, WK_DIMS(-1), false), found, fallback);
}

/* A vector gives one row. */
static void import_array_feature_extractor(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    call->outputs[0] = wk_index_select(wk_dim(x) == 1 ? wk_unsqueeze(x, 0) : x, -1,
                                       elements_in_a_row(call->inputs[1]));
}

const onnx_operator ml_preprocessing_operators[] = {
    {"Scaler", 1, import_scaler, 1, .attributes = "offset scale"},
    {"Imputer", 1, import_imputer, 1,
     .attributes = "imputed_value_floats imputed_value_int64s replaced_value_float "
                   "replaced_value_int64"},
    {"Normalizer", 1, import_normalizer, 1, .attributes = "norm"},
    {"Binarizer", 1, import_binarizer, 1, .attributes = "threshold"},
    {"OneHotEncoder", 1, import_one_hot_encoder, 1, .attributes = "cats_int64s zeros"},
    {"LabelEncoder", 2, import_label_encoder, 1,
     .attributes = "default_float default_int64 keys_floats keys_int64s values_floats "
                   "values_int64s"},
    {"ArrayFeatureExtractor", 1, import_array_feature_extractor, .required_inputs = 2},
    {0},
};
