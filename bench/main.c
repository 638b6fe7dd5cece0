/* wick_bench: times the training step of a workload, and prints one line of JSON. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/measure.h"
#include "bench/workloads.h"

#ifdef WITH_MPI
#include <wick/distributed.h>
#endif

typedef struct settings {
    double threads, seconds, steps, batch, extra, ops, curve, mean;
    const char *load, *device;
    bool eager, forbids_fallback;
} settings;

typedef struct trainer {
    wk_module *model;
    wk_optimizer *optimizer;
    wk_device device;
    wk_tensor *input, *target;
    wk_training_plan *plan; /* NULL for the plain loop */
    const void *buffers[2]; /* of the input and the target, on the CPU */
} trainer;

static int print_usage(void)
{
    fputs("usage: wick_bench NAME [--threads N] [--seconds S] [OPTION...]\n"
          "  --eager    time the plain loop, not a training plan\n"
          "  --device D train on D, such as vulkan\n"
          "  --no-fallback  fail at an op that the device would leave to the CPU\n"
          "  --steps N  time at least N steps\n"
          "  --mean 1   print their mean time, not the median\n"
          "  --batch B  use another batch size\n"
          "  --extra N  add N to each hidden width and image side, as to make them odd\n"
          "  --ops N    print the time of each op in N steps\n"
          "  --load F   take the state dict, \"input\" and \"target\" from a safetensors file\n"
          "  --curve N  print the losses of N steps, and no time\n"
          "NAME is \"peak\", for the machine's multiply-add rate, or one of:",
          stderr);
    for (const workload *work = workloads; work->name; work++)
        fprintf(stderr, " %s", work->name);
    fputs("\n", stderr);
    return 2;
}

static bool parse_option(const char *name, const char *value, settings *given)
{
    char *end;
    double number = strtod(value, &end);
    bool is_number = end != value && *end == '\0' && number >= 0 && number <= INT32_MAX;
    bool is_count = is_number && number >= 1 && number == floor(number);
    if (strcmp(name, "--threads") == 0 && is_count)
        given->threads = number;
    else if (strcmp(name, "--seconds") == 0 && is_number)
        given->seconds = number;
    else if (strcmp(name, "--steps") == 0 && is_count)
        given->steps = number;
    else if (strcmp(name, "--mean") == 0 && is_number)
        given->mean = number;
    else if (strcmp(name, "--batch") == 0 && is_count)
        given->batch = number;
    else if (strcmp(name, "--extra") == 0 && is_count)
        given->extra = number;
    else if (strcmp(name, "--ops") == 0 && is_count)
        given->ops = number;
    else if (strcmp(name, "--curve") == 0 && is_count)
        given->curve = number;
    else if (strcmp(name, "--load") == 0)
        given->load = value;
    else if (strcmp(name, "--device") == 0)
        given->device = value;
    else
        return false;
    return true;
}

static bool parse_flag(const char *name, settings *given)
{
    if (strcmp(name, "--eager") == 0)
        given->eager = true;
    else if (strcmp(name, "--no-fallback") == 0)
        given->forbids_fallback = true;
    else
        return false;
    return true;
}

static void draw_batch(trainer *run, const workload *work, const settings *given)
{
    int64_t batch = given->batch > 0 ? (int64_t)given->batch : work->input.items[0];
    run->input = random_input(work, batch, (int64_t)given->extra);
    int64_t labels = work->tokens ? wk_numel(run->input) : batch;
    run->target = wk_randint(0, work->classes, WK_DIMS(labels), NULL);
}

static void load_start(trainer *run, const char *path)
{
    wk_named_tensors stored = wk_load_safetensors(path, NULL);
    wk_named_tensor *state = wk_handle_new((size_t)stored.count * sizeof *state, NULL);
    int64_t count = 0;
    for (int64_t i = 0; state && i < stored.count; i++) {
        if (strcmp(stored.items[i].name, "input") == 0)
            run->input = stored.items[i].tensor;
        else if (strcmp(stored.items[i].name, "target") == 0)
            run->target = stored.items[i].tensor;
        else
            state[count++] = stored.items[i];
    }
    wk_load_state_dict(run->model, (wk_named_tensors){state, count}, NULL);
}

static void move_to_device(trainer *run, const settings *given)
{
    run->device = wk_device_open(given->device);
    wk_device_allow_fallback(run->device, !given->forbids_fallback);
    wk_module_to_device(run->model, run->device);
    run->input = wk_to_device(run->input, run->device);
    run->target = wk_to_device(run->target, run->device);
}

static wk_tensor *loss_of(wk_module *model, wk_tensor *input, wk_tensor *target)
{
    wk_tensor *logits = wk_forward(model, input);
    return wk_cross_entropy(wk_dim(logits) > 2 ? wk_flatten(logits, 0, -2) : logits, target, NULL);
}

static wk_tensors planned_loss(wk_tensors batch, void *model)
{
    return WK_TENSORS(loss_of(model, wk_tensor_at(batch, 0), wk_tensor_at(batch, 1)));
}

static void make_plan(trainer *run)
{
    run->plan = wk_training_plan_new(planned_loss, run->model, WK_TENSORS(run->input, run->target),
                                     run->optimizer, NULL);
    if (run->device != WK_CPU)
        return;
    run->buffers[0] = wk_const_data(run->input);
    run->buffers[1] = wk_const_data(run->target);
}

static double eager_step(const trainer *run)
{
    wk_scope *scope = wk_scope_open();
    wk_zero_grad(run->optimizer);
    wk_tensor *loss = loss_of(run->model, run->input, run->target);
    wk_backward(loss);
    wk_step(run->optimizer);
    double value = wk_item(loss);
    wk_scope_close(scope);
    return value;
}

static double planned_step_on_device(const trainer *run)
{
    wk_scope *scope = wk_scope_open();
    wk_tensors results = wk_training_plan_step(run->plan, WK_TENSORS(run->input, run->target));
    double loss = wk_item(wk_tensor_at(results, 0));
    wk_scope_close(scope);
    return loss;
}

static double train_step(const trainer *run)
{
    if (!run->plan)
        return eager_step(run);
    if (run->device != WK_CPU)
        return planned_step_on_device(run);
    float loss = NAN;
    wk_training_plan_run(run->plan, run->buffers, (void *[]){&loss});
    return loss;
}

static void timed_step(void *run)
{
    train_step(run);
}

static void print_curve(const trainer *run, const char *name, int steps)
{
    printf("{\"workload\": \"%s\", \"losses\": [", name);
    for (int i = 0; i < steps && wk_error() == WK_OK; i++)
        printf("%s%.9g", i > 0 ? ", " : "", train_step(run));
    printf("]}\n");
}

static wk_profile *profile_steps(const trainer *run, int steps)
{
    wk_profile *profile = wk_profile_start();
    for (int i = 0; i < steps; i++)
        train_step(run);
    wk_profile_stop(profile);
    return profile;
}

static double count_gflop(const trainer *run)
{
    wk_profile_rows rows = wk_profile_ops(profile_steps(run, 1));
    double total = 0;
    for (int64_t i = 0; i < rows.count; i++)
        total += rows.items[i].flops;
    return total / 1e9;
}

static void run_workload(const workload *work, const settings *given)
{
    trainer run = {.model = work->model((int64_t)given->extra)};
    draw_batch(&run, work, given);
    if (given->load)
        load_start(&run, given->load);
    move_to_device(&run, given);
    run.optimizer = work->optimizer(wk_parameters(run.model));
#ifdef WITH_MPI
    wk_mpi_init(NULL, NULL);
    wk_distribute(run.optimizer, run.model, wk_process_group_new(MPI_COMM_WORLD), NULL);
#endif
    if (!given->eager)
        make_plan(&run);
    if (wk_error() != WK_OK)
        return;
    if (given->curve > 0) {
        print_curve(&run, work->name, (int)given->curve);
        return;
    }
    double step = (given->mean > 0 ? mean_seconds : median_seconds)(timed_step, &run,
                                                                    given->seconds, given->steps);
    double gflop = count_gflop(&run);
    const char *table =
        given->ops > 0 ? wk_profile_to_string(profile_steps(&run, (int)given->ops)) : NULL;
    if (table)
        fprintf(stderr, "%s\n", table);
    if (wk_error() == WK_OK)
        printf("{\"workload\": \"%s\", \"threads\": %d, \"step_us\": %.3f, \"gflops\": %.1f, "
               "\"peak_mb\": %.1f, \"isa\": \"%s\", \"device\": \"%s\", \"device_mb\": %.1f}\n",
               work->name, wk_num_threads(), step * 1e6, gflop / step, peak_resident_mb(), wk_isa(),
               wk_device_name(run.device), (double)wk_device_usage_of(run.device).peak / 1e6);
}

static void run_peak(const settings *given)
{
    double gflops = measure_peak_gflops(wk_num_threads(), given->seconds);
    if (wk_error() == WK_OK)
        printf("{\"workload\": \"peak\", \"threads\": %d, \"gflops\": %.1f, \"isa\": \"%s\"}\n",
               wk_num_threads(), gflops, wk_isa());
}

int main(int argc, char **argv)
{
    settings given = {
        .threads = wk_num_threads(), .seconds = 3, .steps = FEWEST_CALLS, .device = "cpu"};
    bool valid = argc >= 2;
    for (int i = 2; valid && i < argc; i++) {
        bool is_flag = parse_flag(argv[i], &given);
        valid = is_flag || (i + 1 < argc && parse_option(argv[i], argv[i + 1], &given));
        i += !is_flag;
    }
    const workload *work = valid ? find_workload(argv[1]) : NULL;
    if (!valid || (!work && strcmp(argv[1], "peak") != 0))
        return print_usage();

    wk_scope *program = wk_scope_open();
    wk_set_num_threads((int)given.threads);
    if (work)
        run_workload(work, &given);
    else
        run_peak(&given);
    wk_scope_close(program);
#ifdef WITH_MPI
    wk_mpi_finalize();
#endif
    return wk_error() == WK_OK ? 0 : 1;
}
