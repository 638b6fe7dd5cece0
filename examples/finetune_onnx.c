/* Load an image model that was trained on ImageNet, replace its head, train it on a folder that has
 * a folder for each class, and export it at opset 11.
 *
 * `wick inspect MODEL.onnx --parameters` shows the name of the head: "fc" for "fc.weight". */
#include <stdio.h>
#include <stdlib.h>
#include <wick/data.h>
#include <wick/wick.h>

enum {
    BATCH_SIZE = 32,
    EPOCHS = 3
};

static const double imagenet_mean[] = {0.485, 0.456, 0.406}, imagenet_std[] = {0.229, 0.224, 0.225};

/* Frees the batch axis, which many files fix at 1, and gives the images their size. */
static wk_module *load_model(const char *path, long size)
{
    const wk_onnx_info *info = wk_inspect_onnx(path, NULL);
    if (info && info->inputs.count != 1)
        wk_set_error(WK_ERROR_USER, "the model must have one input, for images");
    const char *name =
        info && wk_error() == WK_OK ? wk_onnx_quote_name(info->inputs.items[0].name) : NULL;
    if (!name)
        return NULL;
    char inputs[1024];
    snprintf(inputs, sizeof inputs, "%s[batch, 3, %ld, %ld]", name, size, size);
    return wk_import_onnx(path, WK_OPTS(wk_import_opts, .inputs = inputs));
}

/* The new head learns at Adam's usual rate, which would wreck the weights that are trained already.
 */
static wk_optimizer *replace_head(wk_module *net, const char *name, int64_t classes)
{
    wk_optimizer *adam = wk_adam(wk_parameters(net), WK_OPTS(wk_adam_opts, .lr = 1e-4));
    wk_tensor *weight = wk_tensor_at(wk_parameters(wk_get_submodule(net, name)), 0);
    wk_module *head = wk_nn_linear(wk_size(weight, 1), classes, NULL);
    wk_set_submodule(net, name, head);
    wk_add_param_group(adam, "head", wk_parameters(head));
    wk_set_option(adam, "head", "lr", 1e-3);
    return adam;
}

static void train(wk_module *net, wk_optimizer *adam, wk_image_folder *images)
{
    wk_loader *loader =
        wk_loader_from_image_folder(images, BATCH_SIZE, WK_OPTS(wk_loader_opts, .shuffle = true));
    wk_train(net);
    for (int epoch = 1; epoch <= EPOCHS && wk_error() == WK_OK; epoch++) {
        char label[32];
        snprintf(label, sizeof label, "epoch %d", epoch);
        wk_progress *bar = wk_progress_new(label, wk_image_folder_count(images),
                                           WK_OPTS(wk_progress_opts, .unit = "images"));
        for (int64_t step = 0; step < wk_loader_length(loader); step++) {
            wk_scope *scope = wk_scope_open();
            wk_tensors batch = wk_loader_next(loader);
            wk_tensor *labels = wk_tensor_at(batch, 1);
            wk_tensor *loss =
                wk_cross_entropy(wk_forward(net, wk_tensor_at(batch, 0)), labels, NULL);

            wk_zero_grad(adam);
            wk_backward(loss);
            wk_step(adam);

            wk_progress_report(bar, "loss", wk_item(loss));
            wk_progress_advance(bar, wk_numel(labels));
            wk_scope_close(scope);
        }
    }
}

int main(int argc, char **argv)
{
    long size = argc == 6 ? strtol(argv[5], NULL, 10) : 224;
    if (argc < 5 || argc > 6 || size < 1) {
        fputs("usage: finetune_onnx MODEL.onnx HEAD FOLDER OUT.onnx [IMAGE_SIZE]\n"
              "  HEAD        the last linear layer, such as fc or classifier.1\n"
              "  FOLDER      has a folder of images for each class\n"
              "  IMAGE_SIZE  the height and width to train and export at (224)\n",
              stderr);
        return 2;
    }
    const char *model = argv[1], *head = argv[2], *folder = argv[3], *out = argv[4];
    wk_scope *program = wk_scope_open();
    wk_drop(wk_file_create(out)); /* a path that cannot be written fails now, not after training */
    wk_image_folder *images = wk_image_folder_open(
        folder, WK_OPTS(wk_image_opts, .resize = WK_DIMS(size), .crop = WK_DIMS(size),
                        .mean = imagenet_mean, .std = imagenet_std));

    wk_module *net = load_model(model, size);
    train(net, replace_head(net, head, wk_image_folder_class_count(images)), images);

    if (wk_export_onnx(net, WK_TENSORS(wk_zeros(WK_DIMS(1, 3, size, size), NULL)), out,
                       WK_OPTS(wk_export_opts, .opset = 11, .outputs = "logits")) == WK_OK) {
        for (int64_t label = 0; label < wk_image_folder_class_count(images); label++)
            printf("class %ld: %s\n", (long)label, wk_image_folder_class_name(images, label));
        printf("wrote %s\n", out);
    }
    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
