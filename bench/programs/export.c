/* wick_bench_export: exports a workload's model or a long chain, and prints one line of JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/measure.h"
#include "bench/workloads.h"

enum {
    CHAIN_WIDTH = 8,
    NODES_IN_LINK = 4
};

typedef struct job {
    wk_module *model;
    wk_tensor *example;
    const char *inputs, *load, *out;
    double opset, nodes, seconds;
} job;

static int print_usage(void)
{
    fputs("usage: wick_bench_export NAME [OPTION VALUE]...\n"
          "  NAME         a workload of wick_bench, or \"chain\"\n"
          "  --nodes N    the length of the chain (1000)\n"
          "  --inputs S   name the input and its dynamic axes, as in \"x[batch, _]\"\n"
          "  --opset N    (17)\n"
          "  --load F     take the state dict from a safetensors file\n"
          "  --out F      write that file, in place of memory\n"
          "  --seconds S  print the median time of many exports, not the time of one\n",
          stderr);
    return 2;
}

static bool parse_option(const char *name, const char *value, job *given)
{
    char *end;
    double number = strtod(value, &end);
    bool is_number = end != value && *end == '\0' && number > 0 && number <= INT32_MAX;
    if (strcmp(name, "--nodes") == 0 && is_number)
        given->nodes = number;
    else if (strcmp(name, "--opset") == 0 && is_number)
        given->opset = number;
    else if (strcmp(name, "--seconds") == 0 && is_number)
        given->seconds = number;
    else if (strcmp(name, "--inputs") == 0)
        given->inputs = value;
    else if (strcmp(name, "--load") == 0)
        given->load = value;
    else if (strcmp(name, "--out") == 0)
        given->out = value;
    else
        return false;
    return true;
}

/* It computes with a size, which a dynamic axis makes the file do too. */
static wk_tensor *link_forward(wk_module *self, wk_tensor *x)
{
    wk_tensor *y = wk_tanh(wk_forward(wk_child_at(self, 0), x));
    return wk_div(wk_add(x, y), wk_add(wk_size_of(x, 0), wk_scalar_int(1)));
}

/* Each link has weights and a module path of its own. */
static wk_module *chain_model(int64_t nodes)
{
    wk_module *chain = wk_nn_sequential((wk_modules){0});
    for (int64_t i = 0; i < nodes && wk_error() == WK_OK; i += NODES_IN_LINK) {
        wk_scope *scope = wk_scope_open();
        wk_module *link =
            wk_module_new("Link", 0, WK_OPTS(wk_module_opts, .forward = link_forward));
        wk_register_module(link, "linear", NULL, wk_nn_linear(CHAIN_WIDTH, CHAIN_WIDTH, NULL));
        wk_module_append(chain, link);
        wk_scope_close(scope);
    }
    return chain;
}

static void export_once(void *user)
{
    const job *given = user;
    wk_scope *scope = wk_scope_open();
    wk_export_opts opts =
        *WK_OPTS(wk_export_opts, .opset = (int)given->opset, .inputs = given->inputs);
    size_t size;
    if (given->out)
        wk_export_onnx(given->model, WK_TENSORS(given->example), given->out, &opts);
    else
        wk_export_onnx_to_memory(given->model, WK_TENSORS(given->example), &size, &opts);
    wk_scope_close(scope);
}

static double time_export(job *given)
{
    if (given->seconds > 0)
        return median_seconds(export_once, given, given->seconds, FEWEST_CALLS);
    double start = seconds_now();
    export_once(given);
    return seconds_now() - start;
}

int main(int argc, char **argv)
{
    job given = {.opset = 17, .nodes = 1000};
    bool valid = argc % 2 == 0;
    for (int i = 2; valid && i < argc; i += 2)
        valid = parse_option(argv[i], argv[i + 1], &given);
    const workload *work = valid ? find_workload(argv[1]) : NULL;
    if (!valid || (!work && strcmp(argv[1], "chain") != 0))
        return print_usage();

    wk_scope *program = wk_scope_open();
    given.model = work ? work->model(0) : chain_model((int64_t)given.nodes);
    given.example = work ? random_input(work, 1, 0) : wk_randn(WK_DIMS(2, CHAIN_WIDTH), NULL);
    if (given.load)
        wk_load_state_dict(given.model, wk_load_safetensors(given.load, NULL), NULL);
    double seconds = time_export(&given);
    if (wk_error() == WK_OK)
        printf("{\"model\": \"%s\", \"export_us\": %.1f}\n", argv[1], seconds * 1e6);
    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
