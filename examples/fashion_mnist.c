/* Train a small convolutional network on Fashion-MNIST, test it, and write it as ONNX. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/data.h>
#include <wick/wick.h>

static const char *folder = "/usr/share/datasets/fashion-mnist", *out = "fashion_mnist.onnx";
static const char *device_name = "cpu";
static long epochs = 3, most_steps = LONG_MAX, seed = 0;
static bool allows_fallback = true;
static wk_device device;

static wk_module *make_network(void)
{
    const wk_conv_opts padded = *WK_OPTS(wk_conv_opts, .padding = WK_DIMS(1));
    wk_module *conv1 = wk_nn_conv2d(1, 32, WK_DIMS(3), &padded);
    wk_module *conv2 = wk_nn_conv2d(32, 64, WK_DIMS(3), &padded);
    wk_module *hidden = wk_nn_linear(64 * 7 * 7, 128, NULL);
    wk_module *output = wk_nn_linear(128, 10, NULL);
    wk_module *relu = wk_nn_relu(), *pool = wk_nn_max_pool2d(WK_DIMS(2), NULL);
    return wk_nn_sequential(WK_MODULES(conv1, relu, pool, conv2, relu, pool, wk_nn_flatten(1, -1),
                                       hidden, relu, output));
}

/* The images and labels of "train" or "t10k". Pixels stay bytes until their batch is used. */
static wk_tensors read_part(const char *part)
{
    char images[4096], labels[4096];
    snprintf(images, sizeof images, "%s/%s-images-idx3-ubyte", folder, part);
    snprintf(labels, sizeof labels, "%s/%s-labels-idx1-ubyte", folder, part);
    wk_tensor *pixels = wk_unsqueeze(wk_read_idx(images), 1);
    return WK_TENSORS(pixels, wk_to(wk_read_idx(labels), WK_INT64));
}

static wk_tensors next_batch(wk_loader *loader)
{
    wk_tensors batch = wk_loader_next(loader);
    return WK_TENSORS(wk_to_device(wk_tensor_at(batch, 0), device),
                      wk_to_device(wk_tensor_at(batch, 1), device));
}

static wk_tensor *classify(wk_module *net, wk_tensors batch)
{
    return wk_forward(net, wk_div(wk_tensor_at(batch, 0), wk_scalar(255)));
}

static void train(wk_module *net, wk_tensors data)
{
    wk_optimizer *adam = wk_adam(wk_parameters(net), NULL);
    wk_loader *loader =
        wk_loader_from_tensors(data, 64, WK_OPTS(wk_loader_opts, .shuffle = true, .seed = seed));
    int64_t steps_left = epochs * wk_loader_length(loader);
    steps_left = steps_left < most_steps ? steps_left : most_steps;
    wk_schedule *rate = wk_one_cycle_lr(adam, 0.003, steps_left, NULL);

    for (long epoch = 1; steps_left > 0 && wk_error() == WK_OK; epoch++) {
        char label[32];
        snprintf(label, sizeof label, "epoch %ld", epoch);
        wk_progress *bar = wk_progress_new(label, wk_size(data.items[0], 0),
                                           WK_OPTS(wk_progress_opts, .unit = "images"));
        for (int64_t step = 0; step < wk_loader_length(loader) && steps_left > 0;
             step++, steps_left--) {
            wk_scope *scope = wk_scope_open(); /* frees all that this step makes */
            wk_tensors batch = next_batch(loader);
            wk_tensor *labels = wk_tensor_at(batch, 1);
            wk_tensor *loss = wk_cross_entropy(classify(net, batch), labels, NULL);

            wk_zero_grad(adam);
            wk_backward(loss);
            wk_step(adam);
            wk_schedule_step(rate);

            wk_progress_report(bar, "loss", wk_item(loss));
            wk_progress_advance(bar, wk_numel(labels));
            wk_scope_close(scope);
        }
    }
}

static void test(wk_module *net, wk_tensors data)
{
    wk_loader *loader = wk_loader_from_tensors(data, 64, NULL);
    double correct = 0;
    wk_eval(net);
    for (int64_t step = 0; step < wk_loader_length(loader); step++) {
        wk_scope *scope = wk_scope_open();
        wk_set_grad_enabled(false); /* until the scope closes */
        wk_tensors batch = next_batch(loader);
        wk_tensor *guesses = wk_argmax(classify(net, batch), 1, false);
        correct += wk_item(wk_sum(wk_eq(guesses, wk_tensor_at(batch, 1)), WK_NO_DIMS, false));
        wk_scope_close(scope);
    }
    if (wk_error() == WK_OK)
        printf("test accuracy: %.2f%%\n", 100 * correct / (double)wk_size(data.items[0], 0));
}

static bool parse_option(const char *name, const char *value)
{
    char *end;
    long number = strtol(value, &end, 10);
    bool is_count = end != value && *end == '\0' && number >= 0;
    if (strcmp(name, "--epochs") == 0 && is_count && number <= INT32_MAX)
        epochs = number;
    else if (strcmp(name, "--steps") == 0 && is_count && number > 0)
        most_steps = number;
    else if (strcmp(name, "--device") == 0)
        device_name = value;
    else if (strcmp(name, "--seed") == 0 && is_count)
        seed = number;
    else if (strcmp(name, "--data") == 0)
        folder = value;
    else if (strcmp(name, "--out") == 0)
        out = value;
    else
        return false;
    return true;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--no-fallback") == 0) {
            allows_fallback = false;
        } else if (++i == argc || !parse_option(argv[i - 1], argv[i])) {
            fputs("usage: fashion_mnist [--epochs N] [--steps N] [--seed S] [--data DIR]\n"
                  "                     [--out F.onnx] [--device NAME] [--no-fallback]\n",
                  stderr);
            return 2;
        }
    }
    wk_scope *program = wk_scope_open();
    device = wk_device_open(device_name);
    wk_device_allow_fallback(device, allows_fallback);
    wk_drop(wk_file_create(out)); /* a path that cannot be written fails now, not after training */
    wk_tensors train_data = read_part("train"), test_data = read_part("t10k");

    wk_seed(seed);
    wk_module *net = make_network();
    wk_module_to_device(net, device);
    if (epochs > 0)
        train(net, train_data);
    test(net, test_data);
    wk_tensor *image = wk_zeros(WK_DIMS(1, 1, 28, 28), WK_OPTS(wk_tensor_opts, .device = device));
    if (wk_export_onnx(net, WK_TENSORS(image), out,
                       WK_OPTS(wk_export_opts, .inputs = "image[batch, 1, 28, 28]",
                               .outputs = "logits")) == WK_OK)
        printf("wrote %s\n", out);

    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
