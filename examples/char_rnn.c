/* Learn to predict the next byte of a text, print a sample, and write the model as ONNX.
 *
 * The text is cut into streams that are read side by side, a few bytes at a time. The state passes
 * from each piece to the next, but its gradient does not: truncated backpropagation through time.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/data.h>
#include <wick/wick.h>

enum {
    BYTES = 256,
    EMBEDDING = 32,
    HIDDEN = 128,
    STREAMS = 32,
    PIECE = 64,
    SAMPLE_LENGTH = 300
};

typedef wk_module *layer_maker(int64_t input_size, int64_t hidden_size,
                               const wk_recurrent_opts *opts);

static layer_maker *make_layer = wk_nn_lstm;
static const char *path, *out = "char_rnn.onnx";
static long steps = 1000, seed = 0;

typedef struct char_rnn {
    wk_module *embedding, *recurrent, *head;
} char_rnn;

/* Takes tokens and, if there is one, the state so far. Gives logits and the new state. */
static wk_tensors char_rnn_forward(wk_module *self, wk_tensors inputs)
{
    const char_rnn *model = wk_module_state(self);
    wk_tensor *items[3] = {wk_forward(model->embedding, wk_tensor_at(inputs, 0))};
    for (int64_t i = 1; i < inputs.count; i++)
        items[i] = inputs.items[i];
    wk_tensors results = wk_forward_multi(model->recurrent, wk_tensor_list(items, inputs.count));
    items[0] = wk_forward(model->head, wk_tensor_at(results, 0));
    for (int64_t i = 1; i < results.count; i++)
        items[i] = results.items[i];
    return wk_tensor_list(items, results.count);
}

static wk_module *char_rnn_new(void)
{
    wk_module *self = wk_module_new("CharRnn", sizeof(char_rnn),
                                    WK_OPTS(wk_module_opts, .forward_multi = char_rnn_forward));
    char_rnn *model = wk_module_state(self);
    if (!model)
        return NULL;
    wk_register_module(self, "embedding", &model->embedding,
                       wk_nn_embedding(BYTES, EMBEDDING, NULL));
    wk_register_module(
        self, "recurrent", &model->recurrent,
        make_layer(EMBEDDING, HIDDEN, WK_OPTS(wk_recurrent_opts, .batch_first = true)));
    wk_register_module(self, "head", &model->head, wk_nn_linear(HIDDEN, BYTES, NULL));
    return self;
}

/* What one piece leaves for the next: nothing at first, and then h, or h and c. */
typedef struct memory {
    wk_tensor *states[2];
    int64_t count;
} memory;

static wk_tensor *predict(wk_module *model, wk_tensor *tokens, memory *kept)
{
    wk_tensor *inputs[] = {tokens, kept->states[0], kept->states[1]};
    wk_tensors results = wk_forward_multi(model, wk_tensor_list(inputs, 1 + kept->count));
    for (kept->count = 0; kept->count + 1 < results.count; kept->count++)
        wk_set(&kept->states[kept->count], wk_detach(results.items[kept->count + 1]));
    return wk_tensor_at(results, 0);
}

static void forget(memory *kept)
{
    wk_release(kept->states[0]);
    wk_release(kept->states[1]);
    *kept = (memory){0};
}

/* The file's bytes. */
static wk_tensor *read_text(void)
{
    FILE *file = fopen(path, "rb");
    wk_tensor *text = wk_zeros(WK_DIMS(0), WK_OPTS(wk_tensor_opts, .dtype = WK_UINT8));
    for (int64_t room = 4096; file && text && !feof(file) && !ferror(file); room *= 2) {
        wk_tensor *block = wk_empty(WK_DIMS(room), WK_OPTS(wk_tensor_opts, .dtype = WK_UINT8));
        size_t count = block ? fread(wk_data(block), 1, (size_t)room, file) : 0;
        text = wk_cat(WK_TENSORS(text, wk_narrow(block, 0, 0, (int64_t)count)), 0);
    }
    if (!file || ferror(file))
        wk_fail(WK_ERROR_IO, "cannot read %s: %s", path, strerror(errno));
    else if (text && wk_numel(text) < 2)
        wk_fail(WK_ERROR_ARGUMENT, "%s must hold at least 2 bytes", path);
    if (file)
        fclose(file);
    return text;
}

static void train(wk_module *model, wk_tensor *text)
{
    int64_t pairs = wk_numel(text) - 1, streams = pairs / PIECE;
    streams = streams < 1 ? 1 : streams > STREAMS ? STREAMS : streams;
    int64_t length = pairs / streams, start = 0;
    wk_tensor *inputs =
        wk_reshape(wk_narrow(text, 0, 0, streams * length), WK_DIMS(streams, length));
    wk_tensor *targets =
        wk_reshape(wk_narrow(text, 0, 1, streams * length), WK_DIMS(streams, length));

    wk_optimizer *adam = wk_adam(wk_parameters(model), WK_OPTS(wk_adam_opts, .lr = 0.005));
    wk_progress *bar =
        wk_progress_new("training", steps, WK_OPTS(wk_progress_opts, .unit = "steps"));
    memory kept = {0};
    for (long step = 0; step < steps && wk_error() == WK_OK; step++, start += PIECE) {
        if (start >= length) {
            start = 0;
            forget(&kept);
        }
        wk_scope *scope = wk_scope_open();
        wk_tensor *tokens = wk_to(wk_slice(inputs, 1, start, start + PIECE, 1), WK_INT64);
        wk_tensor *next = wk_to(wk_slice(targets, 1, start, start + PIECE, 1), WK_INT64);
        wk_tensor *logits = predict(model, tokens, &kept);
        wk_tensor *loss = wk_cross_entropy(wk_flatten(logits, 0, 1), wk_flatten(next, 0, 1), NULL);

        wk_zero_grad(adam);
        wk_backward(loss);
        wk_clip_grad_norm_(wk_parameters(model), 1, NULL);
        wk_step(adam);

        wk_progress_report(bar, "loss", wk_item(loss));
        wk_progress_advance(bar, 1);
        wk_scope_close(scope);
    }
    forget(&kept);
}

/* Starts from the text's first byte, and feeds each drawn byte back in. */
static void print_sample(wk_module *model, wk_tensor *text)
{
    const double temperature = 0.7;
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    wk_tensor *token = wk_to(wk_reshape(wk_select(text, 0, 0), WK_DIMS(1, 1)), WK_INT64);
    memory kept = {0};
    for (int i = 0; i < SAMPLE_LENGTH && token; i++) {
        putchar((int)wk_item(token));
        token = wk_categorical_sample(wk_div(predict(model, token, &kept), wk_scalar(temperature)),
                                      NULL);
    }
    if (token)
        putchar('\n');
    forget(&kept);
    wk_scope_close(scope);
}

/* The file starts from zero states, and leaves the final ones out. */
static wk_tensor *logits_alone(wk_module *self, wk_tensor *tokens)
{
    return wk_forward(wk_child_at(self, 0), tokens);
}

static void export_model(wk_module *model)
{
    wk_module *wrapper =
        wk_module_new("Logits", 0, WK_OPTS(wk_module_opts, .forward = logits_alone));
    wk_register_module(wrapper, "model", NULL, model);
    wk_tensor *example = wk_zeros(WK_DIMS(2, 8), WK_OPTS(wk_tensor_opts, .dtype = WK_INT64));
    if (wk_export_onnx(
            wrapper, WK_TENSORS(example), out,
            WK_OPTS(wk_export_opts, .inputs = "tokens[batch, time]", .outputs = "logits")) == WK_OK)
        printf("wrote %s\n", out);
}

static bool parse_option(const char *name, const char *value)
{
    char *end;
    long number = strtol(value, &end, 10);
    bool is_count = end != value && *end == '\0' && number >= 0;
    bool is_cell = strcmp(name, "--cell") == 0;
    if (strcmp(name, "--text") == 0)
        path = value;
    else if (is_cell && strcmp(value, "rnn") == 0)
        make_layer = wk_nn_rnn;
    else if (is_cell && strcmp(value, "gru") == 0)
        make_layer = wk_nn_gru;
    else if (is_cell && strcmp(value, "lstm") == 0)
        make_layer = wk_nn_lstm;
    else if (strcmp(name, "--steps") == 0 && is_count)
        steps = number;
    else if (strcmp(name, "--seed") == 0 && is_count)
        seed = number;
    else if (strcmp(name, "--out") == 0)
        out = value;
    else
        return false;
    return true;
}

int main(int argc, char **argv)
{
    bool understood = argc % 2 == 1;
    for (int i = 1; understood && i < argc; i += 2)
        understood = parse_option(argv[i], argv[i + 1]);
    if (!understood || !path) {
        fputs("usage: char_rnn --text FILE [--cell rnn|gru|lstm] [--steps N] [--seed S] [--out "
              "F.onnx]\n",
              stderr);
        return 2;
    }
    wk_scope *program = wk_scope_open();
    wk_drop(wk_file_create(out)); /* a path that cannot be written fails now, not after training */
    wk_tensor *text = read_text();

    wk_seed(seed);
    wk_module *model = char_rnn_new();
    train(model, text);
    print_sample(model, text);
    export_model(model);

    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
