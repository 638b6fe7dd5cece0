/* What the samples cannot say of losses on a device. */
#include <math.h>

#include "libtensor/base/error.h"
#include "tests/support/test.h"

static const int64_t bad_labels[] = {3, -1, 1LL << 32};
static const char *const bad_label_messages[] = {
    "the label 3 at position 1 is out of range for 3 classes", "the label -1 at position 1",
    "the label 4294967296 at position 1"};

LOOP_TEST(a_step_with_a_bad_label_changes_no_weight, COUNT_OF(bad_labels))
{
    wk_device device = open_test_device();
    wk_tensor *before = FLOATS(WK_DIMS(2, 3), 1, 2, 3, 4, 5, 6);
    wk_tensor *scores = wk_requires_grad_(wk_to_device(before, device), true);
    wk_tensor *labels = wk_to_device(INTEGERS(WK_DIMS(2), 0, (double)bad_labels[_i]), device);
    wk_optimizer *optimizer = wk_sgd(WK_TENSORS(scores), WK_OPTS(wk_sgd_opts, .lr = 1));
    for (int from_logits = 0; from_logits < 2; from_logits++) {
        wk_backward(from_logits ? wk_cross_entropy(scores, labels, NULL)
                                : wk_nll_loss(scores, labels, NULL));
        wk_step(optimizer);
        wk_device_wait(device);
        ASSERT_ERROR(WK_ERROR_INDEX, bad_label_messages[_i]);
        ASSERT_CLOSE(wk_to_device(wk_detach(scores), WK_CPU), before, 0);
    }
}

TEST(the_mean_over_ignored_labels_is_nan_and_has_no_gradient)
{
    wk_device device = open_test_device();
    wk_tensor *scores = wk_requires_grad_(wk_to_device(FLOATS(WK_DIMS(1, 2), 1, 2), device), true);
    wk_tensor *loss =
        wk_cross_entropy(scores, wk_to_device(INTEGERS(WK_DIMS(1), -100), device), NULL);
    wk_backward(loss);
    ck_assert(isnan(wk_item(loss)));
    ASSERT_VALUES(wk_to_device(wk_grad(scores), WK_CPU), 0, 0);
}

TEST(binary_cross_entropy_takes_only_probabilities)
{
    wk_device device = open_test_device();
    wk_tensor *good = wk_to_device(FLOATS(WK_DIMS(3), 0, 1, 1), device);
    wk_tensor *bad = wk_to_device(FLOATS(WK_DIMS(3), 0, 1, NAN), device);
    wk_binary_cross_entropy(bad, good, NULL);
    wk_device_wait(device);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the input holds a value outside the range from 0 to 1");
    wk_binary_cross_entropy(good, wk_neg(good), NULL);
    wk_device_wait(device);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "the target holds a value outside");
    wk_tensor *losses =
        wk_binary_cross_entropy(good, wk_to_device(FLOATS(WK_DIMS(3), 1, 0, 1), device),
                                WK_OPTS(wk_bce_opts, .reduction = WK_REDUCTION_NONE));
    ASSERT_VALUES(wk_to_device(losses, WK_CPU), 100, 100, 0);
}

static const struct {
    double label, frames, length;
    wk_status status;
    const char *message;
} bad_sequences[] = {
    {1, 5, 2, WK_ERROR_SHAPE, "the input length 5 of sequence 1 is outside the range from 0 to 4"},
    {1, 4, 3, WK_ERROR_SHAPE, "the target length 3 of sequence 1 is outside the range from 0 to 2"},
    {1, 4, -1, WK_ERROR_SHAPE, "the target length -1 of sequence 1"},
    {1, 4, 1, WK_ERROR_SHAPE, "the target lengths add up to 2, but the targets are [3]"},
    {1e9, 4, 2, WK_ERROR_INDEX, "the label 1000000000 of sequence 1 is out of range for 3 classes"},
};

LOOP_TEST(a_bad_sequence_is_an_error_as_on_the_cpu, COUNT_OF(bad_sequences))
{
    const wk_device devices[] = {WK_CPU, open_test_device()};
    for (int i = 0; i < COUNT_OF(devices); i++) {
        wk_tensor *x = wk_to_device(wk_zeros(WK_DIMS(4, 2, 3), NULL), devices[i]);
        wk_tensor *targets = INTEGERS(WK_DIMS(3), 1, 2, bad_sequences[_i].label);
        wk_tensor *frames = INTEGERS(WK_DIMS(2), 4, bad_sequences[_i].frames);
        wk_tensor *lengths = INTEGERS(WK_DIMS(2), 1, bad_sequences[_i].length);
        wk_backward(wk_ctc_loss(wk_requires_grad_(x, true), wk_to_device(targets, devices[i]),
                                wk_to_device(frames, devices[i]), wk_to_device(lengths, devices[i]),
                                NULL));
        wk_device_wait(devices[i]);
        ASSERT_ERROR(bad_sequences[_i].status, bad_sequences[_i].message);
    }
}
