/* wick train */
#include "cli/train/training.h"

#include "cli/device.h"
#include "cli/train/report.h"

/* No file that is written may be another of the run's, except that --out may replace the model. */
static bool check_paths(void)
{
    enum {
        WRITTEN = 3
    };
    const char *names[] = {"--out", "--checkpoint", "--held-out", "--data", "the model"};
    const char *paths[] = {settings.out, settings.checkpoint, settings.held_out, settings.data,
                           settings.model};
    const int last = sizeof paths / sizeof *paths - 1;
    for (int i = 0; i < WRITTEN; i++)
        for (int j = i + 1; j <= (i == 0 ? last - 1 : last); j++)
            if (is_same_file(paths[i], paths[j]))
                return misuse("%s would overwrite %s", names[i], names[j]);
    return true;
}

static bool check_usage(void)
{
    if (!settings.checkpoint && (settings.resume || settings.checkpoint_every))
        return misuse("--resume and --checkpoint-every need --checkpoint");
    if (settings.held_out && settings.validation == 0)
        return misuse("--held-out needs --validation");
    if (settings.momentum != 0 && !same_text(settings.optimizer, "sgd"))
        return misuse("--momentum needs --optimizer sgd");
    return check_paths();
}

static void train(const char *const *operands)
{
    settings.model = operands[0];
    if (!check_usage() || !open_device() || !check_writable(settings.out, settings.model) ||
        (settings.checkpoint && !check_writable(settings.checkpoint, settings.model)) ||
        (settings.held_out && !check_writable(settings.held_out, settings.model)))
        return;
    wk_seed(settings.seed);
    wk_import_opts opts = import_options((text_list){0}, (text_list){0});
    session run = {.info = wk_inspect_onnx(settings.model, &opts)};
    if (!run.info)
        return;
    if (run.info->unsupported.count) {
        wk_import_onnx(settings.model, &opts); /* for its message, which lists them all */
        return;
    }
    if (run.info->outputs.count == 0) {
        reject("the model has no outputs");
        return;
    }
    use_records(run.info->metadata);
    if (!open_checkpoint(&run) || !open_dataset(&run.data, run.info->inputs) ||
        !check_resumed_options(&run) || !prepare_training(&run) || !find_infinite_constants(&run) ||
        !check_result(&run) || !check_resumable(&run) || !restore_checkpoint(&run) ||
        !check_finite(&run))
        return;
    if (settings.recorded_steps && run.data.preprocessing)
        note("using the model's recorded preprocessing, except where options replace it");
    report_weights(run.model);
    note_distant_targets(&run);
    if (settings.held_out)
        save_held_out(&run.data, settings.held_out);
    if (run_epochs(&run) && write_result(&run))
        printf("wrote %s\n", printable(settings.out));
}

const command train_command = {
    .name = "train",
    .summary = "train or fine-tune a model, and write it back",
    .usage = "MODEL.onnx --data PATH --loss NAME --out OUT.onnx [options]",
    .operand_count = 1,
    .description =
        "Trains a model so that its first output matches a target. A safetensors file\n"
        "holds each input by name, and `target`. A CSV file has a row for each sample. A\n"
        "folder of PNG, JPEG, WebP or BMP images has a folder for each class. With\n"
        "cross_entropy, a final softmax is left out of the loss and kept in the file. The\n"
        "preprocessing and the names of the classes go into the file's metadata, and\n"
        "a model that has them keeps them unless options replace them.\n",
    .options = train_options,
    .examples = "  wick train model.onnx --data d.safetensors --loss mse --optimizer sgd \\\n"
                "      --lr 0.01 --epochs 10 --batch-size 64 --out trained.onnx\n"
                "  wick train mlp.onnx --data iris.csv --target species --standardize \\\n"
                "      --loss cross_entropy --epochs 100 --out iris.onnx\n"
                "  wick train resnet18.onnx --data photos --classes 5 --resize 256 --crop 224 \\\n"
                "      --mean 0.485,0.456,0.406 --std 0.229,0.224,0.225 --validation 0.1 \\\n"
                "      --loss cross_entropy --lr 1e-4 --checkpoint run.ckpt --resume \\\n"
                "      --out tuned.onnx\n",
    .run = train,
};
