#include "cli/train/objective.h"

#include "cli/train/masters.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>

enum {
    IGNORED_LABEL = -100
};

/* Whether two shapes agree but for sizes of 1, once axis `skipped` of the first is left out. */
static bool shapes_agree(wk_dims a, int skipped, wk_dims b)
{
    for (int i = 0, j = 0;; i++, j++) {
        while (i < a.count && (i == skipped || a.items[i] == 1))
            i++;
        while (j < b.count && b.items[j] == 1)
            j++;
        if (i == a.count || j == b.count)
            return i == a.count && j == b.count;
        if (a.items[i] != b.items[j])
            return false;
    }
}

static wk_tensors refuse_shapes(wk_tensor *output, wk_tensor *target)
{
    reject("for a batch the model gives %s, which does not go with the target's %s",
           dims_text(wk_shape(output)), dims_text(wk_shape(target)));
    return (wk_tensors){0};
}

/* Classes come second, as in PyTorch, or last, as in language models. */
static int guess_class_axis(const objective *goal, wk_dims output, wk_dims target, bool has_labels)
{
    int last = output.count - 1;
    while (last > 1 && output.items[last] == 1)
        last--;
    if (last <= 1 || output.items[1] == 1 || goal->is_time_major)
        return last;
    bool second_fits = !has_labels || shapes_agree(output, 1, target);
    if (second_fits && (!has_labels || shapes_agree(output, last, target)))
        reject("say with --class-axis which axis of the output %s counts the classes",
               dims_text(output));
    return second_fits ? 1 : last;
}

static wk_tensor *beside(const wk_tensor *output, wk_tensor *target)
{
    return wk_to_device(target, wk_device_of(output));
}

static wk_tensor *as_rows(wk_tensor *x, int class_axis)
{
    wk_tensor *moved = wk_transpose(wk_unsqueeze(x, -1), class_axis, -1);
    return wk_reshape(moved, WK_DIMS(-1, wk_size(x, class_axis)));
}

static void check_classes(const objective *goal, int64_t classes)
{
    int64_t named = goal->data->classes.count;
    if (named && named != classes)
        reject("the data has %" PRId64 " classes and the model %" PRId64 "; pass --classes %" PRId64
               " for a new last layer",
               named, classes, named);
    if (classes == 1)
        reject("cross_entropy needs two or more classes, but the model gives one value a sample");
}

/* The place of the first value that is no label, or -1. */
static int64_t find_bad_label(wk_tensor *values, int64_t classes)
{
    const double *labels = wk_const_data(wk_contiguous(wk_to(values, WK_FLOAT64)));
    for (int64_t i = 0, count = labels ? wk_numel(values) : 0; i < count; i++)
        if (labels[i] != IGNORED_LABEL &&
            (labels[i] < 0 || labels[i] >= (double)classes || labels[i] != rint(labels[i])))
            return i;
    return -1;
}

/* A place in a shuffled batch would tell nothing, so the error names the first in all the data. */
void check_labels(const dataset *data, wk_tensor *target, int64_t classes)
{
    if (!ok() || data->images || find_bad_label(target, classes) < 0)
        return;
    wk_tensor *all =
        values_by_sample(data, data->input_count, data->fields[data->input_count].values);
    int64_t place = find_bad_label(all, classes);
    if (ok())
        reject("%s has the label %.15g, but the model's classes are the whole numbers from 0 to "
               "%" PRId64 "; correct it, or give --classes for more",
               sample_name(data, place / wk_size(all, 1)),
               wk_item(wk_select(wk_flatten(all, 0, -1), 0, place)), classes - 1);
}

static wk_tensors class_loss(const objective *goal, wk_tensor *output, wk_tensor *target,
                             int64_t *label_classes)
{
    if (goal->softmax_flattens)
        output = wk_flatten(output, goal->softmax_axis, -1);
    wk_dims shape = wk_shape(output);
    bool is_floating = wk_dtype_is_floating_point(wk_dtype_of(target));
    bool has_labels = !is_floating || !shapes_agree(shape, -1, wk_shape(target));
    int axis = goal->softmax_flattens ? -1
               : goal->has_softmax    ? goal->softmax_axis
               : settings.class_axis >= 0
                   ? (int)settings.class_axis
                   : guess_class_axis(goal, shape, wk_shape(target), has_labels);
    axis += axis < 0 ? shape.count : 0;
    check_classes(goal, wk_size(output, axis));
    if (has_labels && !shapes_agree(shape, axis, wk_shape(target)))
        return refuse_shapes(output, target);

    wk_tensor *logits = as_rows(output, axis), *labels, *expected;
    if (goal->takes_logarithm)
        logits = wk_log(wk_maximum(logits, wk_scalar(FLT_MIN)));
    if (has_labels) {
        if (label_classes)
            *label_classes = wk_size(output, axis);
        else
            check_labels(goal->data, target, wk_size(output, axis));
        expected = labels = wk_reshape(beside(output, wk_to(target, WK_INT64)), WK_DIMS(-1));
    } else {
        expected = as_rows(wk_reshape(beside(output, wk_type_as(target, output)), shape), axis);
        labels = wk_argmax(expected, 1, false);
    }
    wk_tensor *correct = wk_sum(wk_eq(wk_argmax(logits, 1, false), labels), WK_NO_DIMS, false);
    wk_tensor *count = wk_sum(wk_ne(labels, wk_scalar_int(IGNORED_LABEL)), WK_NO_DIMS, false);
    return WK_TENSORS(wk_cross_entropy(logits, expected, NULL), count, correct);
}

static wk_tensors squared_loss(wk_tensor *output, wk_tensor *target)
{
    if (!shapes_agree(wk_shape(output), -1, wk_shape(target)))
        return refuse_shapes(output, target);
    wk_tensor *expected = wk_reshape(beside(output, wk_type_as(target, output)), wk_shape(output));
    return WK_TENSORS(wk_mse_loss(output, expected, NULL), wk_numel_of(output), wk_scalar_int(0));
}

wk_tensors loss_terms(const objective *goal, wk_tensor *output, wk_tensor *target,
                      int64_t *label_classes)
{
    if (!ok())
        return (wk_tensors){0};
    if (!wk_dtype_is_floating_point(wk_dtype_of(output)))
        reject("the first output \"%s\" is %s, which has no gradient", goal->value,
               wk_dtype_name(wk_dtype_of(output)));
    output = is_half(output) ? wk_to(output, WK_FLOAT32) : output;
    return is_classifying() ? class_loss(goal, output, target, label_classes)
                            : squared_loss(output, target);
}

tally tally_of(wk_tensors terms)
{
    if (!ok())
        return (tally){0};
    double count = wk_item(terms.items[1]);
    double mean = count > 0 ? wk_item(terms.items[0]) : 0; /* else all labels are ignored */
    return (tally){mean * count, wk_item(terms.items[2]), count};
}

tally add_tallies(tally a, tally b)
{
    return (tally){a.loss + b.loss, a.correct + b.correct, a.count + b.count};
}

const char *tally_text(tally sums)
{
    const char *loss = format("loss %.6g", sums.loss / sums.count);
    return is_classifying() ? format("%s, accuracy %.2f%%", loss, 100 * sums.correct / sums.count)
                            : loss;
}
