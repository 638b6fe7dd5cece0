/* The Fashion-MNIST network, trained by any number of ranks that share each batch:
 *
 *     mpirun -n 3 build/examples/data_parallel --steps 1000
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wick/data.h>
#include <wick/distributed.h>
#include <wick/wick.h>

enum {
    GLOBAL_BATCH = 60,
    REPORT_EVERY = 50
};

static const char *folder = "/usr/share/datasets/fashion-mnist", *out = "data_parallel.onnx";
static const char *checkpoint_path;
static long steps = 1000;

typedef struct training {
    wk_process_group *group;
    wk_module *net;
    wk_optimizer *sgd;
    wk_loader *loader;
} training;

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

static wk_tensor *read_file(const char *name)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    return wk_read_idx(path);
}

/* Every rank shuffles alike, and takes its own part of each batch. */
static wk_loader *make_loader(wk_process_group *group)
{
    int ranks = wk_world_size(group);
    if (GLOBAL_BATCH % ranks != 0)
        wk_set_error(WK_ERROR_USER, "the number of ranks must divide the batch of 60");
    wk_tensor *images = wk_unsqueeze(read_file("train-images-idx3-ubyte"), 1);
    wk_tensor *labels = wk_to(read_file("train-labels-idx1-ubyte"), WK_INT64);
    return wk_loader_from_tensors(
        WK_TENSORS(images, labels), GLOBAL_BATCH / ranks,
        WK_OPTS(wk_loader_opts, .shuffle = true, .rank = wk_rank(group), .world_size = ranks));
}

static void save(const training *run)
{
    wk_checkpoint *checkpoint = wk_checkpoint_new();
    wk_checkpoint_put(checkpoint, "model", wk_state_dict(run->net));
    wk_checkpoint_put(checkpoint, "optimizer", wk_optimizer_state_dict(run->sgd));
    wk_checkpoint_put(checkpoint, "loader", wk_loader_state_dict(run->loader));
    wk_checkpoint_save(checkpoint, checkpoint_path);
}

static void resume(const training *run)
{
    wk_checkpoint *checkpoint = wk_checkpoint_load(checkpoint_path);
    wk_load_state_dict(run->net, wk_checkpoint_get(checkpoint, "model"), NULL);
    wk_optimizer_load_state_dict(run->sgd, wk_checkpoint_get(checkpoint, "optimizer"));
    wk_loader_load_state_dict(run->loader, wk_checkpoint_get(checkpoint, "loader"));
}

static void train_step(const training *run, long step)
{
    wk_scope *scope = wk_scope_open();
    wk_tensors batch = wk_loader_next(run->loader);
    wk_tensor *logits = wk_forward(run->net, wk_div(wk_tensor_at(batch, 0), wk_scalar(255)));
    wk_tensor *loss = wk_cross_entropy(logits, wk_tensor_at(batch, 1), NULL);
    wk_zero_grad(run->sgd);
    wk_backward(loss);
    wk_step(run->sgd); /* averages the gradients, and fails on all ranks or on none */

    if (wk_error() == WK_OK && (step % REPORT_EVERY == 0 || step == steps)) {
        double mean = wk_item(wk_all_reduce(wk_detach(loss), WK_REDUCE_MEAN, run->group));
        if (wk_rank(run->group) == 0)
            printf("step %ld: loss %.4f\n", step, mean);
        if (wk_rank(run->group) == 0 && checkpoint_path)
            save(run);
    }
    wk_scope_close(scope);
}

static bool parse_option(const char *name, const char *value)
{
    char *end;
    if (strcmp(name, "--steps") == 0)
        return (steps = strtol(value, &end, 10)) >= 0 && end != value && *end == '\0';
    if (strcmp(name, "--out") == 0)
        out = value;
    else if (strcmp(name, "--data") == 0)
        folder = value;
    else if (strcmp(name, "--checkpoint") == 0)
        checkpoint_path = value;
    else
        return false;
    return true;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i += 2) {
        if (i + 1 == argc || !parse_option(argv[i], argv[i + 1])) {
            fputs("usage: data_parallel [--steps N] [--out F.onnx] [--data DIR] [--checkpoint F]\n",
                  stderr);
            return 2;
        }
    }
    wk_scope *program = wk_scope_open();
    wk_mpi_init(&argc, &argv);
    wk_seed(0);
    training run = {.group = wk_process_group_new(MPI_COMM_WORLD), .net = make_network()};
    run.sgd = wk_sgd(wk_parameters(run.net), WK_OPTS(wk_sgd_opts, .lr = 0.01, .momentum = 0.9));
    run.loader = make_loader(run.group);
    if (wk_rank(run.group) == 0) /* a path that cannot be written fails now, not after training */
        wk_drop(wk_file_create(out));
    if (checkpoint_path && access(checkpoint_path, F_OK) == 0)
        resume(&run);
    long done =
        wk_loader_epoch(run.loader) * wk_loader_length(run.loader) + wk_loader_position(run.loader);
    wk_distribute(run.sgd, run.net, run.group, NULL);

    while (done < steps && wk_error() == WK_OK)
        train_step(&run, ++done);
    if (wk_rank(run.group) == 0)
        wk_export_onnx(
            run.net, WK_TENSORS(wk_zeros(WK_DIMS(1, 1, 28, 28), NULL)), out,
            WK_OPTS(wk_export_opts, .inputs = "image[batch, 1, 28, 28]", .outputs = "logits"));
    wk_scope_close(program);
    wk_mpi_finalize();
    return wk_error() == WK_OK ? 0 : 1;
}
