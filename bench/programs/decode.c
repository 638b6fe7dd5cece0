/* wick_bench_decode: a language model reads a prompt and then one token a call, with a growing key
 * cache, through one plan or in eager calls. It prints one line of JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>

#include "bench/measure.h"

enum {
    LONGEST_CALL = 128 /* a longer prompt is read in parts */
};

/* The inputs have the names that Hugging Face's exporters give them. */
typedef struct decoder {
    wk_module *model;
    wk_onnx_value_infos inputs;
    wk_plan *plan;
    wk_tensor **outputs; /* of the last call: the logits, and without a plan the cache */
} decoder;

static bool is_cache(const wk_onnx_value_info *input)
{
    return strstr(input->name, "past");
}

static wk_tensor *input_for(const wk_onnx_value_info *input, int64_t start, int64_t end)
{
    const wk_tensor_opts *typed = WK_OPTS(wk_tensor_opts, .dtype = input->dtype);
    if (is_cache(input))
        return wk_zeros(WK_DIMS(1, input->shape.items[1], 0, input->shape.items[3]), typed);
    if (strstr(input->name, "mask"))
        return wk_ones(WK_DIMS(1, end), typed);
    return wk_unsqueeze(wk_arange((double)start, (double)end, 1, typed), 0);
}

static wk_tensors inputs_for(const decoder *self, int64_t start, int64_t end)
{
    wk_tensor **inputs = wk_handle_new((size_t)self->inputs.count * sizeof(wk_tensor *), NULL);
    int64_t count = 0, cached = 0;
    for (int64_t i = 0; inputs && i < self->inputs.count; i++) {
        const wk_onnx_value_info *input = &self->inputs.items[i];
        if (!is_cache(input) || (start == 0 && !self->plan))
            inputs[count++] = input_for(input, start, end);
        else if (!self->plan)
            inputs[count++] = self->outputs[++cached];
    }
    return (wk_tensors){inputs, count};
}

static const char *axis_of(const decoder *self, const char *part_of_name, int dim)
{
    for (int64_t i = 0; i < self->inputs.count; i++) {
        const wk_onnx_value_info *input = &self->inputs.items[i];
        if (strstr(input->name, part_of_name) && input->axis_names[dim])
            return wk_onnx_quote_name(input->axis_names[dim]);
    }
    wk_fail(WK_ERROR_ARGUMENT, "the model has no dynamic input \"%s\"", part_of_name);
    return "";
}

static wk_plan *plan_for(const decoder *self, long long capacity)
{
    char bounds[512];
    snprintf(bounds, sizeof bounds, "%s=1..%d, %s=0..%lld, %s=1..%lld",
             axis_of(self, "input_ids", 1), LONGEST_CALL, axis_of(self, "past", 2), capacity,
             axis_of(self, "mask", 1), capacity);
    return wk_plan_module(
        self->model, inputs_for(self, 0, 1),
        WK_OPTS(wk_plan_opts, .bounds = bounds, .state = "past_key_values.*=present.*"));
}

/* Returns the tokens a second. */
static double read_tokens(const decoder *self, int64_t first, int64_t last, int64_t stride)
{
    double before = seconds_now();
    for (int64_t start = first; start < last; start += stride) {
        wk_scope *scope = wk_scope_open();
        wk_tensors inputs = inputs_for(self, start, start + stride < last ? start + stride : last);
        wk_tensors next = self->plan ? wk_plan_forward(self->plan, inputs)
                                     : wk_forward_multi(self->model, inputs);
        for (int64_t i = 0; i < next.count; i++)
            wk_set(&self->outputs[i], next.items[i]);
        wk_scope_close(scope);
    }
    return (double)(last - first) / (seconds_now() - before);
}

static void decode(wk_module *model, int64_t prompt, int64_t tokens, bool is_eager)
{
    const wk_onnx_info *info = wk_onnx_info_of(model);
    decoder self = {model, info->inputs,
                    .outputs =
                        wk_handle_new((size_t)info->outputs.count * sizeof(wk_tensor *), NULL)};
    double before = seconds_now();
    self.plan = is_eager ? NULL : plan_for(&self, prompt + tokens);
    double planning = seconds_now() - before;
    if (wk_error() != WK_OK)
        return;
    double prompt_rate = read_tokens(&self, 0, prompt, LONGEST_CALL);
    double rate = read_tokens(&self, prompt, prompt + tokens, 1);
    int64_t best = wk_item_int(wk_argmax(wk_flatten(self.outputs[0], 0, -1), 0, false));
    if (wk_error() == WK_OK)
        printf("{\"prompt\": %g, \"tokens\": %g, \"mb\": %g, \"best\": %lld, \"planning\": %g}\n",
               prompt_rate, rate, peak_resident_mb(), (long long)best, planning);
    for (int64_t i = 0; i < info->outputs.count; i++)
        wk_release(self.outputs[i]);
}

int main(int argc, char **argv)
{
    bool is_eager = argc == 6 && strcmp(argv[5], "--eager") == 0;
    if (argc != 5 && !is_eager) {
        fputs("usage: wick_bench_decode MODEL.onnx THREADS PROMPT_LENGTH TOKENS [--eager]\n",
              stderr);
        return 2;
    }
    wk_scope *scope = wk_scope_open();
    wk_set_num_threads((int)strtol(argv[2], NULL, 10));
    wk_set_grad_enabled(false);
    wk_module *model = wk_import_onnx(argv[1], NULL);
    if (model)
        decode(model, strtol(argv[3], NULL, 10), strtol(argv[4], NULL, 10), is_eager);
    wk_scope_close(scope);
    return wk_error() != WK_OK;
}
