/* Teach a language model a few sentences: quantize its ONNX file to 4 bits, train adapters on that,
 * generate with a key cache, and write it back. */
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wick/data.h>

#include "examples/gpt/text_file.h"
#include "examples/gpt/tokenizer.h"

static const char usage[] =
    "usage: lora [-f] [-n STEPS] MODEL.onnx TOKENIZER SENTENCES.txt OUT.onnx\n"
    "  MODEL.onnx     a decoder, with the inputs that Hugging Face's exporters give it\n"
    "  TOKENIZER      a folder with its vocab.json\n"
    "  SENTENCES.txt  one to a line. The model then continues the first third of each\n"
    "  -f             keep the weights as they are, and merge the adapters into them\n"
    "  -n STEPS       passes over the sentences (20)\n";

enum {
    RANK = 8,
    LONGEST_REPLY = 40
};

/* What a model has read so far: the number of tokens, and their keys and values. */
typedef struct context {
    int64_t length;
    wk_tensors cache;
} context;

static bool is_cache(const wk_onnx_value_info *input)
{
    return strncmp(input->name, "past", strlen("past")) == 0;
}

static wk_tensor *empty_cache(const wk_onnx_value_info *input)
{
    wk_dims shape = input->shape;
    for (int d = 0; d < shape.count; d++) {
        if (shape.items[d] < 0)
            shape.items[d] = d == 0 ? 1 : 0;
    }
    return wk_zeros(shape, WK_OPTS(wk_tensor_opts, .dtype = input->dtype));
}

static wk_tensor *input_for(const char *name, wk_tensor *tokens, int64_t start)
{
    int64_t end = start + wk_numel(tokens);
    if (strcmp(name, "input_ids") == 0)
        return wk_unsqueeze(tokens, 0);
    if (strcmp(name, "attention_mask") == 0)
        return wk_ones(WK_DIMS(1, end), NULL);
    if (strcmp(name, "position_ids") == 0)
        return wk_unsqueeze(wk_arange((double)start, (double)end, 1, NULL), 0);
    if (strcmp(name, "use_cache_branch") == 0)
        return wk_full(WK_DIMS(1), start > 0, NULL);
    wk_fail(WK_ERROR_USER, "the model has the input \"%s\", which a decoder has not", name);
    return NULL;
}

/* Reads `tokens` on from a context, which it extends. Returns their logits [time, vocabulary]. */
static wk_tensor *read_on(wk_module *model, context *seen, wk_tensor *tokens)
{
    const wk_onnx_info *info = wk_onnx_info_of(model);
    wk_tensor **inputs = info ? wk_handle_new(info->inputs.count * sizeof *inputs, NULL) : NULL;
    if (!inputs)
        return NULL;
    int64_t caches = 0;
    for (int64_t i = 0; i < info->inputs.count; i++) {
        const wk_onnx_value_info *input = &info->inputs.items[i];
        if (is_cache(input))
            inputs[i] = seen->length ? wk_tensor_at(seen->cache, caches) : empty_cache(input);
        else
            inputs[i] = wk_to(input_for(input->name, tokens, seen->length), input->dtype);
        caches += is_cache(input);
    }
    wk_tensors outputs = wk_forward_multi(model, (wk_tensors){inputs, info->inputs.count});
    if (caches > 0 && outputs.count > caches)
        *seen = (context){seen->length + wk_numel(tokens), {outputs.items + 1, caches}};
    return wk_to(wk_select(wk_tensor_at(outputs, 0), 0, 0), WK_FLOAT32);
}

/* Prints the tokens, and then the likeliest next one until the line ends. */
static void generate(wk_module *model, const tokenizer *words, wk_tensor *tokens)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    for (int64_t i = 0; i < wk_numel(tokens); i++)
        print_token(words, wk_item_int(wk_select(tokens, 0, i)));
    int64_t newline = wk_item_int(tokenize(words, "\n"));
    context seen = {0};
    for (int i = 0; i < LONGEST_REPLY; i++) {
        wk_scope *step = wk_scope_open();
        wk_tensor *logits = read_on(model, &seen, wk_slice(tokens, 0, seen.length, WK_END, 1));
        wk_tensor *next = wk_argmax(wk_select(logits, 0, -1), 0, true);
        int64_t id = wk_item_int(next);
        tokens = wk_escape(wk_cat(WK_TENSORS(tokens, next), 0));
        seen.cache = wk_scope_return_tensors(step, seen.cache);
        if (wk_error() != WK_OK || id == newline || !print_token(words, id))
            break;
    }
    putchar('\n');
    wk_scope_close(scope);
}

static void continue_each(wk_module *model, const tokenizer *words, wk_tensors sentences)
{
    for (int64_t i = 0; i < sentences.count && wk_error() == WK_OK; i++) {
        wk_tensor *tokens = sentences.items[i];
        generate(model, words, wk_slice(tokens, 0, 0, (wk_numel(tokens) + 1) / 3, 1));
    }
}

static void train(wk_module *model, wk_tensors sentences, long steps)
{
    wk_scope *scope = wk_scope_open();
    wk_optimizer *adamw = wk_adamw(wk_lora_parameters(model), WK_OPTS(wk_adamw_opts, .lr = 1e-3));
    wk_progress *bar = wk_progress_new("training", steps * sentences.count, NULL);
    for (int64_t i = 0; i < steps * sentences.count && wk_error() == WK_OK; i++) {
        wk_scope *step = wk_scope_open();
        wk_tensor *tokens = sentences.items[i % sentences.count];
        wk_tensor *logits = read_on(model, &(context){0}, wk_slice(tokens, 0, 0, -1, 1));
        wk_tensor *loss = wk_cross_entropy(logits, wk_slice(tokens, 0, 1, WK_END, 1), NULL);
        wk_zero_grad(adamw);
        wk_backward(loss);
        wk_step(adamw);
        wk_progress_report(bar, "loss", wk_item(loss));
        wk_progress_advance(bar, 1);
        wk_scope_close(step);
    }
    wk_scope_close(scope);
}

/* The tokens of each line that is not empty, and of its end. */
static wk_tensors read_sentences(const tokenizer *words, const char *path)
{
    char *text = read_text(path);
    wk_tensor **lines = text ? wk_handle_new((strlen(text) + 1) * sizeof *lines, NULL) : NULL;
    int64_t count = 0;
    for (char *line = lines ? strtok(text, "\r\n") : NULL; line; line = strtok(NULL, "\r\n"))
        lines[count++] = wk_cat(WK_TENSORS(tokenize(words, line), tokenize(words, "\n")), 0);
    if (count == 0)
        wk_fail(WK_ERROR_USER, "%s: it holds no sentence", path);
    return (wk_tensors){lines, count};
}

/* The floating model ends with this scope. Every linear layer but the head gets an adapter. */
static wk_module *load_with_adapters(const char *path, bool quantizes)
{
    wk_scope *scope = wk_scope_open();
    wk_module *model = wk_import_onnx(path, NULL);
    wk_linear_layers layers = wk_lora_layers(model);
    if (quantizes && layers.count > 0 && layers.items[0].can_merge) {
        model = wk_quantize(model, (wk_tensors){0},
                            WK_OPTS(wk_quantize_opts, .format = WK_QUANTIZE_INT4));
        layers = wk_lora_layers(model);
    }
    const char *head =
        layers.count ? wk_onnx_quote_name(layers.items[layers.count - 1].name) : NULL;
    wk_lora_add(model, RANK, WK_OPTS(wk_lora_opts, .exclude = head, .alpha = 2 * RANK));
    return wk_scope_return(scope, model);
}

int main(int argc, char **argv)
{
    bool quantizes = true;
    long steps = 20;
    for (int option; steps >= 0 && (option = getopt(argc, argv, "fn:")) != -1;) {
        char *end = "";
        quantizes &= option != 'f';
        steps = option == 'n' ? strtol(optarg, &end, 10) : steps;
        steps = option == '?' || *end || steps > INT32_MAX ? -1 : steps;
    }
    if (steps < 0 || argc - optind != 4) {
        fputs(usage, stderr);
        return 2;
    }
    char **paths = argv + optind;
    setlocale(LC_CTYPE, "C.UTF-8");
    wk_scope *program = wk_scope_open();
    wk_seed(0);
    wk_drop(wk_file_create(paths[3])); /* a path that cannot be written fails before training */
    const tokenizer *words = tokenizer_load(paths[1]);
    wk_tensors sentences = read_sentences(words, paths[2]);
    wk_module *model = load_with_adapters(paths[0], quantizes);

    wk_empty_cache();
    wk_reset_memory_peak();
    train(model, sentences, steps);
    if (wk_error() == WK_OK)
        fprintf(stderr, "training took %.0f MB\n", (double)wk_memory_peak() / 1e6);
    wk_lora_merge(model);
    continue_each(model, words, sentences);
    wk_export_onnx(model, (wk_tensors){0}, paths[3], NULL);

    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
