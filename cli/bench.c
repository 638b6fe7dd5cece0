/* wick bench */
#include "cli/inputs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "cli/device.h"

static text_list input_files, shapes, selected;
static double seconds = 1;
static int64_t max_data_size;
static bool profiles, shows_plan;

static const option options[] = {
    {.help = "Options"},
    INPUTS_OPTION(&input_files, "run on these inputs, read as by `wick run`"),
    {"--seconds", "S", "measure for S seconds, after a warm-up (default: 1)", .number = &seconds},
    {"--profile", NULL, "also print the time of each op, on stderr", .flag = &profiles},
    {"--plan", NULL, "also print the ops of the plan, on stderr", .flag = &shows_plan},
    MAX_DATA_SIZE_OPTION(&max_data_size),
    SHAPE_OPTION(&shapes),
    SELECT_OPTION(&selected),
    MODEL_DEVICE_OPTIONS,
    {0},
};

typedef struct bound_plan {
    wk_plan *plan;
    const void **inputs;
    void **outputs;
} bound_plan;

static bound_plan bind_buffers(wk_plan *plan, wk_tensors inputs)
{
    wk_plan_buffers outputs = wk_plan_outputs(plan);
    bound_plan bound = {plan, wk_handle_new((inputs.count + 1) * sizeof(void *), NULL),
                        wk_handle_new((outputs.count + 1) * sizeof(void *), NULL)};
    for (int64_t i = 0; bound.inputs && i < inputs.count; i++)
        bound.inputs[i] = wk_const_data(wk_contiguous(inputs.items[i]));
    for (int64_t i = 0; bound.outputs && i < outputs.count; i++)
        bound.outputs[i] = wk_data(wk_empty(
            outputs.items[i].shape, WK_OPTS(wk_tensor_opts, .dtype = outputs.items[i].dtype)));
    return bound;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Runs the plan at least once and for at least `duration`, and returns how often. */
static int64_t run_for(bound_plan bound, double duration)
{
    int64_t runs = 1;
    double end = now() + duration;
    while (wk_plan_run(bound.plan, bound.inputs, bound.outputs) == WK_OK && now() < end)
        runs++;
    return runs;
}

static int compare_times(const void *a, const void *b)
{
    double x = *(const double *)a, y = *(const double *)b;
    return (x > y) - (x < y);
}

static void measure(bound_plan bound)
{
    enum {
        FEWEST_SAMPLES = 3,
        MOST_SAMPLES = 1 << 20
    };
    double *times = wk_handle_new(MOST_SAMPLES * sizeof *times, NULL), start = now();
    if (!times)
        return;
    /* Each sample times a group of runs, so that reading the clock adds little to a short one. */
    double warm_runs = (double)run_for(bound, seconds / 10), estimate = (now() - start) / warm_runs;
    int64_t group = (int64_t)fmin(1e9, ceil(fmax(1e-5, 2 * seconds / MOST_SAMPLES) / estimate));

    int64_t count = 0;
    for (double before = now(), end = before + seconds;
         ok() && count < MOST_SAMPLES && (count < FEWEST_SAMPLES || before < end);) {
        for (int64_t i = 0; i < group; i++)
            wk_plan_run(bound.plan, bound.inputs, bound.outputs);
        double after = now();
        times[count++] = 1e6 * (after - before) / (double)group;
        before = after;
    }
    if (!ok())
        return;
    qsort(times, count, sizeof *times, compare_times);
    printf("{\"run_us\": %.3f, \"min_us\": %.3f, \"p90_us\": %.3f, \"runs\": %" PRId64
           ", \"threads\": %d, \"isa\": \"%s\", \"block_bytes\": %zu, \"device\": \"%s\"}\n",
           (times[(count - 1) / 2] + times[count / 2]) / 2, times[0], times[count * 9 / 10],
           count * group, wk_num_threads(), wk_isa(), wk_plan_block_size(bound.plan),
           wk_device_name(device_settings.device));
}

static void print_table(const char *text)
{
    for (size_t length; text && *text; text += length + (text[length] == '\n')) {
        length = strcspn(text, "\n");
        fprintf(stderr, "%s\n", printable(format("%.*s", (int)length, text)));
    }
}

static void bench(const char *const *operands)
{
    wk_import_opts opts = import_options(shapes, selected);
    wk_module *model = open_device() ? wk_import_onnx(operands[0], &opts) : NULL;
    wk_tensors inputs = read_or_make_inputs(model, input_files, 1);
    bound_plan bound =
        bind_buffers(wk_plan_module(moved_to_device(model), copied_to_device(inputs),
                                    WK_OPTS(wk_plan_opts, .max_data_size = max_data_size)),
                     inputs);
    if (!ok())
        return;
    for (int64_t i = 0; input_files.count == 0 && i < inputs.count; i++)
        note("made up input %" PRId64 " as %s", i, dims_text(wk_shape(inputs.items[i])));
    if (shows_plan)
        print_table(wk_plan_to_string(bound.plan));
    measure(bound);
    if (profiles) {
        wk_profile *profile = wk_profile_start();
        run_for(bound, seconds);
        wk_profile_stop(profile);
        print_table(wk_profile_to_string(profile));
    }
}

const command bench_command = {
    .name = "bench",
    .summary = "time a model's inference plan",
    .usage = "MODEL.onnx [--inputs FILE] [--threads N] [--seconds S] [options]",
    .operand_count = 1,
    .description =
        "Makes an inference plan for the inputs' shapes, runs it again and again, and\n"
        "prints one JSON line. Its run_us is the median time of a run in microseconds.\n"
        "Without --inputs, examples are made from the declared shapes. On a device, a run\n"
        "includes copying the inputs there and the outputs back.\n",
    .options = options,
    .examples = "  wick bench model.onnx --inputs in.safetensors --threads 1 --seconds 5\n"
                "  wick bench model.onnx --shape image=1,3,224,224 --profile\n",
    .run = bench,
};
