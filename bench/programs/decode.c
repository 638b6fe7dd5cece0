/* wick_bench_decode: a language model reads a prompt and then one token a call, with a growing key
 * cache. It prints one line of JSON. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>

#include "bench/measure.h"

/* The first cache is empty. The inputs have the names that Hugging Face's exporters give them. */
static wk_tensor *input_for(const wk_onnx_value_info *input, int64_t start, int64_t end)
{
    const wk_tensor_opts *typed = WK_OPTS(wk_tensor_opts, .dtype = input->dtype);
    if (strstr(input->name, "past"))
        return wk_zeros(WK_DIMS(1, input->shape.items[1], 0, input->shape.items[3]), typed);
    if (strstr(input->name, "mask"))
        return wk_ones(WK_DIMS(1, end), typed);
    return wk_unsqueeze(wk_arange((double)start, (double)end, 1, typed), 0);
}

/* Takes the outputs of the call before, which are the logits and then the cache. */
static wk_tensors read_tokens(wk_module *model, wk_tensors before, int64_t start, int64_t end)
{
    wk_onnx_value_infos wanted = wk_onnx_info_of(model)->inputs;
    wk_tensor **inputs = wk_handle_new((size_t)wanted.count * sizeof(wk_tensor *), NULL);
    for (int64_t i = 0, cached = 0; inputs && i < wanted.count; i++)
        inputs[i] = start > 0 && strstr(wanted.items[i].name, "past")
                        ? wk_tensor_at(before, ++cached)
                        : input_for(&wanted.items[i], start, end);
    return wk_forward_multi(model, (wk_tensors){inputs, wanted.count});
}

static void decode(wk_module *model, int64_t prompt, int64_t tokens)
{
    wk_tensor **kept =
        wk_handle_new((size_t)wk_onnx_info_of(model)->outputs.count * sizeof(wk_tensor *), NULL);
    wk_tensors outputs = {kept, 0};
    double times[] = {seconds_now(), 0};
    for (int64_t start = 0, end = prompt; kept && end <= prompt + tokens; start = end++) {
        wk_scope *scope = wk_scope_open();
        wk_tensors next = read_tokens(model, outputs, start, end);
        for (outputs.count = 0; outputs.count < next.count; outputs.count++)
            wk_set(&kept[outputs.count], next.items[outputs.count]);
        wk_scope_close(scope);
        times[1] = start == 0 ? seconds_now() : times[1];
    }
    double seconds = seconds_now() - times[1];
    int64_t best = wk_item_int(wk_argmax(wk_flatten(wk_tensor_at(outputs, 0), 0, -1), 0, false));
    if (wk_error() == WK_OK)
        printf("{\"prompt\": %g, \"tokens\": %g, \"mb\": %g, \"best\": %lld}\n",
               (double)prompt / (times[1] - times[0]), (double)tokens / seconds, peak_resident_mb(),
               (long long)best);
    for (int64_t i = 0; i < outputs.count; i++)
        wk_release(kept[i]);
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fputs("usage: wick_bench_decode MODEL.onnx THREADS PROMPT_LENGTH TOKENS\n", stderr);
        return 2;
    }
    wk_scope *scope = wk_scope_open();
    wk_set_num_threads((int)strtol(argv[2], NULL, 10));
    wk_set_grad_enabled(false);
    wk_module *model = wk_import_onnx(argv[1], NULL);
    if (model)
        decode(model, strtol(argv[3], NULL, 10), strtol(argv[4], NULL, 10));
    wk_scope_close(scope);
    return wk_error() != WK_OK;
}
