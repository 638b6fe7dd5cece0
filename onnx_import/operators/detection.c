/* Operators on boxes. They read the boxes on the host, so a trace refuses those that are computed.
 */
#include <math.h>

#include "libtensor/ops/creation.h"
#include "onnx_import/run/operator.h"
#include <wick/device.h>

/* NonMaxSuppression --------------------------------------------------------------------------- */

typedef struct suppression {
    int64_t box_count, most_kept;
    float overlap_limit, score_limit;
    bool has_score_limit, by_centre;
} suppression;

typedef struct interval {
    float low, high;
} interval;

static interval side_of(const suppression *rule, const float *box, int axis)
{
    float first = box[axis], second = box[2 + axis];
    return rule->by_centre ? (interval){first - second / 2, first + second / 2}
                           : (interval){fminf(first, second), fmaxf(first, second)};
}

static bool overlap_too_much(const suppression *rule, const float *box, const float *other)
{
    float area = 1, other_area = 1, shared = 1;
    for (int axis = 0; axis < 2; axis++) {
        interval a = side_of(rule, box, axis), b = side_of(rule, other, axis);
        area *= a.high - a.low;
        other_area *= b.high - b.low;
        shared *= fmaxf(fminf(a.high, b.high) - fmaxf(a.low, b.low), 0);
    }
    return shared > 0 && shared / (area + other_area - shared) > rule->overlap_limit;
}

typedef struct kept_box {
    int64_t image, category, box;
} kept_box;

/* Stores the boxes that are kept of one image and class, and counts them. */
static int64_t keep_best_boxes(const suppression *rule, const float *boxes, const float *scores,
                               const int64_t *order, kept_box *kept)
{
    int64_t count = 0;
    for (int64_t i = 0; i < rule->box_count && count < rule->most_kept; i++) {
        int64_t box = order[i];
        bool keeps = !rule->has_score_limit || scores[box] > rule->score_limit;
        for (int64_t k = 0; k < count && keeps; k++)
            keeps = !overlap_too_much(rule, boxes + 4 * box, boxes + 4 * kept[k].box);
        if (keeps)
            kept[count++].box = box;
    }
    return count;
}

static void import_non_max_suppression(import_call *call)
{
    wk_tensor *scores = call->inputs[1];
    wk_dims shape = check_rank(scores, 3, 3, "scores") ? wk_shape(scores) : WK_NO_DIMS;
    int64_t images = shape.items[0], classes = shape.items[1], box_count = shape.items[2];
    if (failed() || !check_shape(call->inputs[0], WK_DIMS(images, box_count, 4), "boxes"))
        return;
    suppression rule = {.box_count = box_count,
                        .most_kept = min_int64(max_int64(int_input(call, 2, 0), 0), box_count),
                        .overlap_limit = (float)real_input(call, 3, 0),
                        .score_limit = (float)real_input(call, 4, 0),
                        .has_score_limit = call->inputs[4] != NULL,
                        .by_centre = int_attribute(call, "center_point_box", 0) != 0};
    int64_t lines = box_count > 0 ? images * classes : 0, count = 0;
    const float *boxes = reals_input(call, 0).items, *values = reals_input(call, 1).items;
    const int64_t *order =
        wk_const_data(wk_contiguous(wk_to_device(wk_argsort(scores, 2, true), WK_CPU)));
    kept_box *kept = scope_allocate((size_t)(lines * rule.most_kept) + 1, sizeof *kept);
    for (int64_t line = 0; line < lines && kept && !failed(); line++) {
        int64_t image = line / classes, start = line * rule.box_count;
        int64_t end = count + keep_best_boxes(&rule, boxes + image * rule.box_count * 4,
                                              values + start, order + start, kept + count);
        for (; count < end; count++)
            kept[count] = (kept_box){image, line % classes, kept[count].box};
    }
    call->outputs[0] = wk_from_array(kept, WK_INT64, WK_DIMS(count, 3),
                                     WK_OPTS(wk_tensor_opts, .device = scores->device));
}

/* RoiAlign ------------------------------------------------------------------------------------ */

enum {
    MOST_SAMPLES_ALONG_A_REGION = 1 << 20
};

typedef struct alignment {
    int64_t bins[2], samples; /* in each bin along an axis, or 0 to follow the region's size */
    float scale;
    bool half_pixel, takes_maximum;
} alignment;

/* Along one axis, the two elements of each sample of each bin. Both are [bins, 2 * samples]. */
typedef struct region_taps {
    wk_tensor *places, *weights;
} region_taps;

static region_taps taps_along(const alignment *rule, const float *region, int axis, int64_t size)
{
    float shift = rule->half_pixel ? 0.5F : 0, start = region[1 - axis] * rule->scale - shift;
    float length = region[3 - axis] * rule->scale - shift - start;
    int64_t bins = rule->bins[axis];
    float bin = (rule->half_pixel ? length : fmaxf(length, 1)) / (float)bins;
    float wanted = rule->samples > 0 ? (float)rule->samples : ceilf(bin),
          samples = fmaxf(wanted, 1);
    if (!(samples * (float)bins <= MOST_SAMPLES_ALONG_A_REGION)) {
        record_error(WK_ERROR_UNSUPPORTED, "a region needs %g samples along one side",
                     samples * (double)bins);
        return (region_taps){0};
    }
    wk_dims shape = WK_DIMS(bins, 2 * (int64_t)samples);
    int64_t count = bins * (int64_t)samples;
    int64_t *places = scope_allocate(2 * (size_t)count, sizeof *places);
    float *weights = scope_allocate(2 * (size_t)count, sizeof *weights);
    for (int64_t i = 0; i < count && places && weights && wanted >= 1; i++) {
        float place = start + ((float)i + 0.5F) * bin / samples;
        if (!(place >= -1 && place <= (float)size))
            continue;
        place = fminf(fmaxf(place, 0), (float)(size - 1));
        places[2 * i] = (int64_t)place;
        places[2 * i + 1] = min_int64(places[2 * i] + 1, size - 1);
        weights[2 * i + 1] = place - floorf(place);
        weights[2 * i] = 1 - weights[2 * i + 1];
    }
    return (region_taps){unplaced(wk_from_array(places, WK_INT64, shape, NULL)),
                         unplaced(wk_from_array(weights, WK_FLOAT32, shape, NULL))};
}

/* As ONNX has it, the maximum is that of the weighted elements, and not of the samples. */
static wk_tensor *align_region(const alignment *rule, wk_tensor *x, int64_t image,
                               const float *region)
{
    wk_scope *scope = wk_scope_open();
    region_taps rows = taps_along(rule, region, 0, wk_size(x, 2)),
                columns = taps_along(rule, region, 1, wk_size(x, 3));
    wk_dims upright = WK_DIMS(rule->bins[0], -1, 1, 1);
    wk_tensor *taps = wk_index(wk_select(x, 0, image),
                               WK_TENSORS(NULL, wk_reshape(rows.places, upright), columns.places));
    taps = wk_mul(taps, wk_mul(wk_reshape(rows.weights, upright), columns.weights));
    wk_tensor *y = rule->takes_maximum ? wk_amax(taps, WK_DIMS(2, 4), false)
                                       : wk_mul(wk_mean(taps, WK_DIMS(2, 4), false), wk_scalar(4));
    return wk_scope_return(scope, wk_type_as(y, x));
}

static void import_roi_align(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    int_list images = ints_input(call, 2);
    real_list regions = reals_input(call, 1);
    alignment rule = {
        .bins = {int_attribute(call, "output_height", 1), int_attribute(call, "output_width", 1)},
        .samples = int_attribute(call, "sampling_ratio", 0),
        .scale = (float)real_attribute(call, "spatial_scale", 1),
        .half_pixel =
            call->opset >= 16 && choice_attribute(call, "coordinate_transformation_mode",
                                                  CHOICES("half_pixel", "output_half_pixel")) == 0,
        .takes_maximum = choice_attribute(call, "mode", CHOICES("avg", "max")) == 1};
    if (rule.bins[0] < 1 || rule.bins[1] < 1)
        record_error(WK_ERROR_ARGUMENT, "output_height and output_width must be positive");
    if (failed() || !check_rank(x, 4, 4, "the input") ||
        !check_shape(call->inputs[1], WK_DIMS(images.count, 4), "rois"))
        return;
    if (images.count == 0) {
        call->outputs[0] = full_of(EXTENTS(fixed_extent(0), extent_of(x, 1),
                                           fixed_extent(rule.bins[0]), fixed_extent(rule.bins[1])),
                                   x->dtype, 0);
        return;
    }
    wk_tensor **results = scope_allocate((size_t)images.count, sizeof(wk_tensor *));
    for (int64_t i = 0; i < images.count && results && !failed(); i++)
        results[i] = align_region(&rule, x, images.items[i], regions.items + 4 * i);
    call->outputs[0] = wk_stack((wk_tensors){results, images.count}, 0);
}

const onnx_operator detection_operators[] = {
    {"NonMaxSuppression", 10, import_non_max_suppression, .required_inputs = 2},
    {"RoiAlign", 10, import_roi_align, .required_inputs = 3},
    {0},
};
