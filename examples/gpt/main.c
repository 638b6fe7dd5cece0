/* Load a published GPT-2, such as distilbert/distilgpt2, fine-tune it, sample from it and export
 * it. */
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/data.h>

#include "model.h"
#include "text_file.h"
#include "tokenizer.h"

static const char usage[] =
    "usage: gpt --model DIR [OPTION VALUE]...\n"
    "  --model DIR       a folder with config.json, model.safetensors and merges.txt\n"
    "  --train FILE      first fine-tune on a UTF-8 text, or on a .npy vector of tokens\n"
    "  --steps N         for that many steps (100)\n"
    "  --save F          write the weights as safetensors\n"
    "  --prompt TEXT     what to continue (\"Once upon a time\")\n"
    "  --length N        by at most that many tokens (40)\n"
    "  --top N           each drawn from that many likeliest ones (40)\n"
    "  --seed S          for the random choices (0)\n"
    "  --logits F.npy    write the prompt's logits\n"
    "  --out F.onnx      export tokens[batch, time] to logits[batch, time, vocabulary]\n"
    "  --opset N         at that opset, from 7 to 27 (17)\n";

static const char *folder, *corpus, *weights, *logits, *out, *prompt = "Once upon a time";
static long steps = 100, length = 40, top = 40, seed = 0, opset = 17;

enum {
    BATCH = 4,
    WINDOW = 64
};

static int64_t smaller(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static wk_tensor *read_corpus(const tokenizer *words)
{
    const char *extension = strrchr(corpus, '.');
    wk_tensor *tokens = extension && strcmp(extension, ".npy") == 0
                            ? wk_load_npy(corpus, NULL)
                            : tokenize(words, read_text(corpus));
    if (wk_dim(tokens) != 1 || wk_numel(tokens) < 2 ||
        wk_dtype_is_floating_point(wk_dtype_of(tokens)))
        wk_fail(WK_ERROR_USER, "%s: training needs a sequence of at least two integer tokens",
                corpus);
    return wk_to(tokens, WK_INT64);
}

static void fine_tune(wk_module *model, wk_tensor *tokens)
{
    int64_t window = smaller(smaller(WINDOW, gpt_context(model)), wk_numel(tokens) - 1);
    wk_tensor *windows = wk_unfold(tokens, 0, window + 1, 1);
    wk_loader *loader = wk_loader_from_tensors(
        WK_TENSORS(windows), BATCH, WK_OPTS(wk_loader_opts, .shuffle = true, .seed = seed));
    wk_tensors parameters = wk_parameters(model);
    wk_optimizer *adamw = wk_adamw(parameters, WK_OPTS(wk_adamw_opts, .lr = 1e-4));
    wk_progress *bar =
        wk_progress_new("training", steps, WK_OPTS(wk_progress_opts, .unit = "steps"));

    for (long step = 0; step < steps && wk_error() == WK_OK; step++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *batch = wk_tensor_at(wk_loader_next(loader), 0);
        wk_tensor *guesses = wk_forward(model, wk_slice(batch, 1, 0, -1, 1));
        wk_tensor *answers = wk_slice(batch, 1, 1, WK_END, 1);
        wk_tensor *loss =
            wk_cross_entropy(wk_flatten(guesses, 0, 1), wk_flatten(answers, 0, 1), NULL);

        wk_zero_grad(adamw);
        wk_backward(loss);
        wk_clip_grad_norm_(parameters, 1, NULL);
        wk_step(adamw);

        wk_progress_report(bar, "loss", wk_item(loss));
        wk_progress_advance(bar, 1);
        wk_scope_close(scope);
    }
}

/* The logits [time, vocabulary] for as many of the last tokens as the model reads. */
static wk_tensor *predict(wk_module *model, wk_tensor *tokens)
{
    wk_tensor *recent = wk_slice(tokens, 0, -gpt_context(model), WK_END, 1);
    return wk_select(wk_forward(model, wk_unsqueeze(recent, 0)), 0, 0);
}

static void generate(wk_module *model, const tokenizer *words, wk_tensor *tokens)
{
    fputs(prompt, stdout);
    for (long i = 0; i < length; i++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *scores = wk_select(predict(model, tokens), 0, -1);
        wk_values_indices best = wk_topk(scores, smaller(top, wk_numel(scores)), 0, true);
        wk_tensor *next = wk_index_select(
            best.indices, 0, wk_multinomial(wk_softmax(best.values, 0), 1, false, NULL));
        int64_t id = wk_item_int(next);
        tokens = wk_scope_return(scope, wk_cat(WK_TENSORS(tokens, next), 0));
        if (!print_token(words, id))
            break;
    }
    putchar('\n');
}

static void export_model(wk_module *model)
{
    wk_tensor *example = wk_zeros(WK_DIMS(2, smaller(4, gpt_context(model))),
                                  WK_OPTS(wk_tensor_opts, .dtype = WK_INT64));
    wk_export_onnx(model, WK_TENSORS(example), out,
                   WK_OPTS(wk_export_opts, .opset = (int)opset, .inputs = "tokens[batch, time]",
                           .outputs = "logits"));
}

static bool parse_option(const char *name, const char *value)
{
    static const struct {
        const char *name, **text;
        long *count, least;
    } options[] = {
        {"--model", .text = &folder},
        {"--train", .text = &corpus},
        {"--save", .text = &weights},
        {"--prompt", .text = &prompt},
        {"--logits", .text = &logits},
        {"--out", .text = &out},
        {"--steps", .count = &steps, .least = 1},
        {"--length", .count = &length, .least = 0},
        {"--top", .count = &top, .least = 1},
        {"--seed", .count = &seed, .least = 0},
        {"--opset", .count = &opset, .least = WK_LOWEST_OPSET},
    };
    for (size_t i = 0; i < sizeof options / sizeof *options; i++) {
        if (strcmp(name, options[i].name) != 0 || *value == '\0')
            continue;
        if (options[i].text) {
            *options[i].text = value;
            return true;
        }
        char *end;
        long count = *options[i].count = strtol(value, &end, 10);
        return *end == '\0' && count >= options[i].least && count <= INT32_MAX;
    }
    return false;
}

int main(int argc, char **argv)
{
    bool understood = argc % 2 == 1;
    for (int i = 1; understood && i < argc; i += 2)
        understood = parse_option(argv[i], argv[i + 1]);
    if (!understood || !folder || opset > WK_HIGHEST_OPSET) {
        fputs(usage, stderr);
        return 2;
    }
    setlocale(LC_CTYPE, "C.UTF-8");
    wk_scope *program = wk_scope_open();
    const char *results[] = {weights, logits, out};
    for (size_t i = 0; i < sizeof results / sizeof *results; i++) {
        if (results[i]) /* a path that cannot be written fails now, not after training */
            wk_drop(wk_file_create(results[i]));
    }
    wk_module *model = gpt_load(folder);
    tokenizer *words = tokenizer_load(folder);
    wk_tensor *start = tokenize(words, prompt);

    wk_seed(seed);
    if (corpus)
        fine_tune(model, read_corpus(words));
    wk_set_grad_enabled(false);
    if (weights)
        gpt_save(model, weights);
    if (logits)
        wk_save_npy(predict(model, start), logits);
    if (out)
        export_model(model);
    if (wk_error() == WK_OK)
        generate(model, words, start);

    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
