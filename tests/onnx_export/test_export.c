#include "tests/support/test.h"

typedef struct export_trial {
    wk_module *model;
    const char *path;
    int opset;
} export_trial;

/* A write through a view, a size read on the host, and a size that comes from the values. */
static wk_tensor *scaled_positives(wk_module *self, wk_tensor *x)
{
    (void)self;
    wk_tensor *y = wk_clone(x);
    wk_mul_(wk_select(y, 1, 0), wk_scalar(2.0 * (double)wk_size(x, 0)));
    return wk_ones_like(wk_masked_select(y, wk_gt(y, wk_scalar(0))), NULL);
}

static void export_to_file(void *context)
{
    const export_trial *trial = context;
    wk_export_onnx(trial->model, WK_TENSORS(wk_ones(WK_DIMS(1, 2, 4), NULL)), trial->path,
                   WK_OPTS(wk_export_opts, .opset = trial->opset, .inputs = "x[n=1..2, _, t=4..6]",
                           .fold_batch_norm = true, .external_data = true));
}

LOOP_TEST(a_dynamic_export_survives_each_failed_allocation, 2)
{
    export_trial trial = {
        wk_nn_sequential(
            WK_MODULES(wk_nn_conv1d(2, 64, WK_DIMS(2), WK_OPTS(wk_conv_opts, .stride = WK_DIMS(2))),
                       wk_nn_batch_norm1d(64, NULL), wk_nn_flatten(0, 1))),
        temporary_path("model.onnx"), _i ? 17 : 9};
    ck_assert_int_gt(fail_each_allocation(export_to_file, &trial), 100);
}

static void export_to_memory(void *model)
{
    size_t size;
    wk_export_onnx_to_memory(model, WK_TENSORS(FLOATS(WK_DIMS(2, 3), 1, -2, 3, -4, 5, -6)), &size,
                             WK_OPTS(wk_export_opts, .inputs = "x[n=1..3, _]"));
}

TEST(an_export_with_sizes_from_data_survives_each_failed_allocation)
{
    wk_module *model =
        wk_module_new("positives", 0, WK_OPTS(wk_module_opts, .forward = scaled_positives));
    ck_assert_int_gt(fail_each_allocation(export_to_memory, model), 100);
}
