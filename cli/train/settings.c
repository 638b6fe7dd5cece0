#include "cli/train/settings.h"

#include <math.h>

struct train_settings settings = {.optimizer = "adam", .lr = 1e-3, .epochs = 1, .batch_size = 32, .class_axis = -1};

const option train_options[] = {
    {.help = "Options"},
    {"--data", "PATH", "a safetensors file, a CSV file or a folder of images", .text = &settings.data, .required = true},
    {"--out", "FILE", "where to write the trained model", .text = &settings.out, .required = true},
    {"--opset", "N", "write opset N (default: the model's)", .integer = &settings.opset, .least = WK_LOWEST_OPSET, .most = WK_HIGHEST_OPSET},
    {"--loss", "mse|cross_entropy", "the loss of the first output, as a mean", .text = &settings.loss, .required = true, .shapes_training = true},
    {"--optimizer", "sgd|adam|adamw", "(default: adam)", .text = &settings.optimizer, .shapes_training = true},
    {"--lr", "X", "the learning rate (default: 0.001)", .number = &settings.lr, .shapes_training = true},
    {"--momentum", "X", "the momentum of sgd (default: 0)", .number = &settings.momentum, .most = 1, .shapes_training = true},
    {"--weight-decay", "X", "(default: 0)", .number = &settings.weight_decay, .shapes_training = true},
    {"--epochs", "N", "passes over the data (default: 1)", .integer = &settings.epochs},
    {"--batch-size", "B", "samples in a step (default: 32)", .integer = &settings.batch_size, .least = 1, .shapes_training = true},
    {"--no-shuffle", NULL, "take the samples in their order", .flag = &settings.no_shuffle, .shapes_training = true},
    {"--drop-last", NULL, "leave out an epoch's last batch if it is smaller", .flag = &settings.drop_last, .shapes_training = true},
    {"--seed", "S", "of all that is random (default: 0)", .integer = &settings.seed, .shapes_training = true},
    {"--validation", "SHARE", "hold out a share, such as 0.1, and report on it", .number = &settings.validation, .most = 1, .shapes_training = true},
    {"--held-out", "FILE", "list those samples in a JSON file", .text = &settings.held_out},
    {"--quiet", NULL, "show no progress bar", .flag = &settings.quiet},

    {.help = "Fine-tuning"},
    {"--classes", "N", "give the last layer new weights, for N classes", .integer = &settings.classes, .least = 1, .shapes_training = true},
    {"--freeze", "NAMES", "keep these parameters, as in 'conv1,layer1,*.bias'", .texts = &settings.freeze, .shapes_training = true},
    {"--hold-batch-norms", NULL, "use and keep their running statistics", .flag = &settings.hold_batch_norms, .shapes_training = true},

    {.help = "Axes, where they cannot be told from the shapes"},
    {"--batch-axis", "NAME=N", "the axis of an input or `target` that counts samples", .texts = &settings.batch_axes, .shapes_training = true},
    {"--class-axis", "N", "the axis of the output that counts classes", .integer = &settings.class_axis, .most = WK_MAX_DIMS - 1, .shapes_training = true},

    {.help = "CSV files"},
    {"--target", "COLUMN", "a column to predict; repeatable (default: target)", .texts = &settings.target, .shapes_training = true},
    {"--feature", "COLUMN", "a column of the input; repeatable (default: the rest)", .texts = &settings.features, .shapes_training = true},
    {"--standardize", NULL, "scale each feature to mean 0 and deviation 1", .flag = &settings.standardize, .shapes_training = true},

    {.help = "Images"},
    {"--resize", "N or H,W", "the shorter side, or both (default: the input's size)", .numbers = &settings.resize, .least = 1, .most = 65536, .shapes_training = true},
    {"--crop", "N or H,W", "then cut this out of the centre", .numbers = &settings.crop, .least = 1, .most = 65536, .shapes_training = true},
    {"--max-pixel", "X", "the value of white (default: 1; 255 for integers)", .number = &settings.max_pixel, .least = 1, .shapes_training = true},
    {"--mean", "X or X,Y,Z", "then subtract this from each channel", .numbers = &settings.mean, .least = -INFINITY, .shapes_training = true},
    {"--std", "X or X,Y,Z", "and divide by this", .numbers = &settings.std, .least = 1e-12, .shapes_training = true},
    {"--color", "rgb|bgr|grey", "(default: rgb, or grey for one channel)", .text = &settings.color, .shapes_training = true},
    {"--layout", "nchw|nhwc", "(default: told from the input's shape)", .text = &settings.layout, .shapes_training = true},
    {"--flip", NULL, "mirror half of the training images", .flag = &settings.flip, .shapes_training = true},
    {"--random-crop", NULL, "crop the training images at random places", .flag = &settings.random_crop, .shapes_training = true},

    {.help = "Checkpoints"},
    {"--checkpoint", "FILE", "save the run's state there after each epoch", .text = &settings.checkpoint},
    {"--checkpoint-every", "N", "and after every N steps", .integer = &settings.checkpoint_every, .least = 1},
    {"--resume", NULL, "go on from that file, if it exists", .flag = &settings.resume},
    {0},
};
