/* Learn to reverse strings of digits with an encoder, a decoder and attention, and write the model
 * as ONNX.
 *
 * The decoder goes on until it gives its end token. A C loop would leave the example's trips in the
 * file. This one is a wk_while, and its sizes come from wk_size_of, so the file takes a string of
 * any length and decides for itself how long its answer is. */
#include <stdio.h>
#include <wick/wick.h>

enum {
    DIGITS = 10,
    END = DIGITS, /* the token after an answer, and the one that the decoder starts from */
    TOKENS = DIGITS + 1,
    EMBEDDING = 16,
    HIDDEN = 48,
    LONGEST = 8, /* of the strings that it learns from */
    BATCH = 32,
    STEPS = 1200
};

typedef struct seq2seq {
    wk_module *embedding, *encoder, *decoder, *head;
} seq2seq;

static wk_tensor *end_tokens(wk_dims shape)
{
    return wk_full(shape, END, WK_OPTS(wk_tensor_opts, .dtype = WK_INT64));
}

/* What the decoder has to go on. */
typedef struct reading {
    const seq2seq *model;
    wk_tensor *memory;  /* [batch, length, HIDDEN]: the encoder's state after each digit */
    wk_tensor *summary; /* [batch, HIDDEN]: the last of those, and the decoder's first state */
} reading;

/* `digits` is [batch, length]. */
static reading encode(const seq2seq *model, wk_tensor *digits)
{
    wk_tensor *memory = wk_forward(model->encoder, wk_forward(model->embedding, digits));
    return (reading){model, memory, wk_select(memory, 1, -1)};
}

/* A mean of the memory, weighted by how well each part of it suits the state. */
static wk_tensor *attend(const reading *source, wk_tensor *state)
{
    wk_tensor *query = wk_unsqueeze(state, 1);
    return wk_select(wk_scaled_dot_product_attention(query, source->memory, source->memory, NULL),
                     1, 0);
}

/* One step of the decoder. It takes the last tokens [batch], moves the state on, and gives the
 * logits [batch, TOKENS] of the next. */
static wk_tensor *decode(const reading *source, wk_tensor *tokens, wk_tensor **state)
{
    const seq2seq *model = source->model;
    wk_tensor *input =
        wk_cat(WK_TENSORS(wk_forward(model->embedding, tokens), attend(source, *state)), 1);
    *state = wk_tensor_at(wk_forward_multi(model->decoder, WK_TENSORS(input, *state)), 0);
    return wk_forward(model->head, wk_cat(WK_TENSORS(*state, attend(source, *state)), 1));
}

/* ---- Answering ---- */

/* The loop's state is the tokens so far, which grow, and the decoder's state. The first token is
 * the END that it starts from. */
static wk_tensors add_token(wk_tensors loop, void *source)
{
    wk_tensor *tokens = loop.items[0], *state = loop.items[1];
    wk_tensor *logits = decode(source, wk_slice(tokens, 0, -1, WK_END, 1), &state);
    return WK_TENSORS(wk_cat(WK_TENSORS(tokens, wk_argmax(logits, 1, false)), 0), state);
}

/* A model may never give END, so the answer also stops at twice the length of the question. */
static wk_tensor *goes_on(wk_tensors loop, void *user)
{
    const reading *source = user;
    wk_tensor *answer = wk_slice(loop.items[0], 0, 1, WK_END, 1);
    wk_tensor *has_ended = wk_any(wk_eq(answer, wk_scalar_int(END)), WK_DIMS(0), false);
    wk_tensor *limit = wk_mul(wk_size_of(source->memory, 1), wk_scalar_int(2));
    return wk_logical_and(wk_logical_not(has_ended), wk_lt(wk_size_of(answer, 0), limit));
}

/* From the digits [length] to those of the answer, taking the likeliest token at each step. */
static wk_tensor *seq2seq_forward(wk_module *self, wk_tensor *digits)
{
    reading source = encode(wk_module_state(self), wk_unsqueeze(digits, 0));
    wk_tensors first = WK_TENSORS(end_tokens(WK_DIMS(1)), source.summary);
    wk_tensor *tokens = wk_tensor_at(wk_while(goes_on, add_token, &source, first, NULL), 0);
    return wk_masked_select(tokens, wk_ne(tokens, wk_scalar_int(END)));
}

static wk_module *seq2seq_new(void)
{
    wk_module *self = wk_module_new("Seq2Seq", sizeof(seq2seq),
                                    WK_OPTS(wk_module_opts, .forward = seq2seq_forward));
    seq2seq *model = wk_module_state(self);
    if (!model)
        return NULL;
    wk_register_module(self, "embedding", &model->embedding,
                       wk_nn_embedding(TOKENS, EMBEDDING, NULL));
    wk_register_module(
        self, "encoder", &model->encoder,
        wk_nn_gru(EMBEDDING, HIDDEN, WK_OPTS(wk_recurrent_opts, .batch_first = true)));
    wk_register_module(self, "decoder", &model->decoder,
                       wk_nn_gru_cell(EMBEDDING + HIDDEN, HIDDEN, NULL));
    wk_register_module(self, "head", &model->head, wk_nn_linear(HIDDEN + HIDDEN, TOKENS, NULL));
    return self;
}

/* ---- Learning ---- */

/* The state is the decoder's, and the item is the right token of the step before, whatever the
 * decoder made of that step. This is known as teacher forcing. */
static wk_tensors guided_step(wk_tensors inputs, void *source)
{
    wk_tensor *state = inputs.items[0];
    wk_tensor *logits = decode(source, inputs.items[1], &state);
    return WK_TENSORS(state, logits);
}

/* `digits` is [BATCH, length]. */
static wk_tensor *loss_of(const seq2seq *model, wk_tensor *digits)
{
    wk_tensor *answer = wk_flip(digits, WK_DIMS(1)), *end = end_tokens(WK_DIMS(BATCH, 1));
    wk_tensor *given = wk_cat(WK_TENSORS(end, answer), 1);
    wk_tensor *wanted = wk_cat(WK_TENSORS(answer, end), 1);
    reading source = encode(model, digits);
    wk_tensors results = wk_scan(guided_step, &source, WK_TENSORS(source.summary),
                                 WK_TENSORS(given), WK_OPTS(wk_scan_opts, .dim = 1));
    wk_tensor *logits = wk_tensor_at(results, 1);
    return wk_cross_entropy(wk_flatten(logits, 0, 1), wk_flatten(wanted, 0, 1), NULL);
}

static void train(wk_module *model)
{
    wk_optimizer *adam = wk_adam(wk_parameters(model), WK_OPTS(wk_adam_opts, .lr = 0.005));
    for (int step = 1; step <= STEPS && wk_error() == WK_OK; step++) {
        wk_scope *scope = wk_scope_open();
        wk_tensor *digits = wk_randint(0, DIGITS, WK_DIMS(BATCH, 1 + step % LONGEST), NULL);
        wk_tensor *loss = loss_of(wk_module_state(model), digits);

        wk_zero_grad(adam);
        wk_backward(loss);
        wk_clip_grad_norm_(wk_parameters(model), 1, NULL);
        wk_step(adam);

        if (step % 200 == LONGEST - 1)
            printf("step %d: loss %.4f\n", step, wk_item(loss));
        wk_scope_close(scope);
    }
}

static void print_digits(wk_tensor *digits, const char *after)
{
    for (int64_t i = 0; digits && i < wk_numel(digits); i++)
        printf("%.0f", wk_item(wk_select(digits, 0, i)));
    fputs(after, stdout);
}

static void show_answers(wk_module *model)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    for (int length = LONGEST - 4; length <= LONGEST; length++) {
        wk_tensor *digits = wk_randint(0, DIGITS, WK_DIMS(length), NULL);
        print_digits(digits, " -> ");
        print_digits(wk_forward(model, digits), "\n");
    }
    wk_scope_close(scope);
}

int main(int argc, char **argv)
{
    if (argc > 2 || (argc == 2 && argv[1][0] == '-')) {
        fputs("usage: seq2seq [F.onnx]\n", stderr);
        return 2;
    }
    const char *out = argc == 2 ? argv[1] : "seq2seq.onnx";
    wk_scope *program = wk_scope_open();
    wk_seed(0);
    wk_module *model = seq2seq_new();
    train(model);
    show_answers(model);

    wk_tensor *example = wk_randint(0, DIGITS, WK_DIMS(3), NULL);
    if (wk_export_onnx(
            model, WK_TENSORS(example), out,
            WK_OPTS(wk_export_opts, .inputs = "digits[length]", .outputs = "reversed")) == WK_OK)
        printf("wrote %s\n", out);

    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
