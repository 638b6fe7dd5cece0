/* Learn to balance a pole on a cart, by policy gradients (REINFORCE). */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wick/wick.h>

static const char *out;
static long rounds = 200, seed = 0;

enum {
    EPISODES = 16,     /* in a round, played side by side */
    MOST_STEPS = 500,  /* in an episode */
    GOOD_ENOUGH = 475, /* steps, on average */
};

typedef struct cart {
    float position, speed, angle, spin;
} cart;

/* A push to the left or right for 20 ms, by the equations of Barto, Sutton and Anderson (1983). */
static void push(cart *c, bool right)
{
    const float gravity = 9.8F, mass = 1.1F, pole_mass = 0.1F, half_length = 0.5F, dt = 0.02F;
    float sine = sinf(c->angle), cosine = cosf(c->angle), share = pole_mass / mass;
    float pull = (right ? 10.0F : -10.0F) / mass + share * half_length * c->spin * c->spin * sine;
    float turn =
        (gravity * sine - cosine * pull) / (half_length * (4.0F / 3 - share * cosine * cosine));
    c->position += dt * c->speed;
    c->speed += dt * (pull - share * half_length * turn * cosine);
    c->angle += dt * c->spin;
    c->spin += dt * turn;
}

static bool is_balanced(const cart *c)
{
    return fabsf(c->position) < 2.4F && fabsf(c->angle) < 0.209F;
}

/* Every step of a round. */
typedef struct history {
    cart states[EPISODES][MOST_STEPS];
    int64_t actions[EPISODES][MOST_STEPS];
    int64_t lengths[EPISODES];
} history;

/* Returns the mean length of the episodes. */
static double play(wk_module *policy, history *round)
{
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false); /* until the scope closes */
    cart carts[EPISODES] = {0};
    wk_tensor *start = wk_uniform_(wk_empty(WK_DIMS(EPISODES, 4), NULL), -0.05, 0.05, NULL);
    wk_to_array(start, carts, WK_FLOAT32, wk_numel(start));
    memset(round->lengths, 0, sizeof round->lengths);

    double total = 0;
    for (int step = 0, playing = EPISODES; step < MOST_STEPS && playing > 0; step++) {
        wk_tensor *states = wk_from_array(carts, WK_FLOAT32, WK_DIMS(EPISODES, 4), NULL);
        int64_t actions[EPISODES] = {0};
        wk_to_array(wk_categorical_sample(wk_forward(policy, states), NULL), actions, WK_INT64,
                    EPISODES);
        playing = 0;
        for (int i = 0; i < EPISODES; i++) {
            if (!is_balanced(&carts[i]))
                continue;
            round->states[i][step] = carts[i];
            round->actions[i][step] = actions[i];
            round->lengths[i]++;
            push(&carts[i], actions[i] == 1);
            playing++;
        }
        total += playing;
    }
    wk_scope_close(scope);
    return total / EPISODES;
}

/* Makes each action likelier by how much more reward followed it than is usual at its step. */
static void learn(wk_module *policy, wk_optimizer *optimizer, const history *round)
{
    const double discount = 0.99;
    wk_scope *scope = wk_scope_open();
    wk_tensor *states =
        wk_from_array(round->states, WK_FLOAT32, WK_DIMS(EPISODES, MOST_STEPS, 4), NULL);
    wk_tensor *actions =
        wk_from_array(round->actions, WK_INT64, WK_DIMS(EPISODES, MOST_STEPS), NULL);
    wk_tensor *lengths = wk_from_array(round->lengths, WK_INT64, WK_DIMS(EPISODES, 1), NULL);

    /* Each step earns 1, so the discounted reward to come is a geometric series. */
    wk_tensor *steps_left = wk_relu(wk_sub(lengths, wk_arange(0, MOST_STEPS, 1, NULL)));
    wk_tensor *rewards = wk_div(wk_sub(wk_scalar(1), wk_pow(wk_scalar(discount), steps_left)),
                                wk_scalar(1 - discount));
    wk_tensor *advantages = wk_sub(rewards, wk_mean(rewards, WK_DIMS(0), true));
    wk_tensor *log_probs = wk_categorical_log_prob(wk_forward(policy, states), actions);
    wk_tensor *gains =
        wk_masked_select(wk_mul(log_probs, advantages), wk_gt(steps_left, wk_scalar_int(0)));

    wk_zero_grad(optimizer);
    wk_backward(wk_neg(wk_mean(gains, WK_NO_DIMS, false)));
    wk_step(optimizer);
    wk_scope_close(scope);
}

static bool parse_option(const char *name, const char *value)
{
    char *end;
    long number = strtol(value, &end, 10);
    bool is_count = end != value && *end == '\0' && number >= 0;
    if (strcmp(name, "--rounds") == 0 && is_count)
        rounds = number;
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
    for (int i = 1; i < argc; i += 2) {
        if (i + 1 == argc || !parse_option(argv[i], argv[i + 1])) {
            fputs("usage: cartpole [--rounds N] [--seed S] [--out F.onnx]\n", stderr);
            return 2;
        }
    }
    wk_scope *program = wk_scope_open();
    wk_seed(seed);
    wk_module *hidden = wk_nn_linear(4, 32, NULL);
    wk_module *policy =
        wk_nn_sequential(WK_MODULES(hidden, wk_nn_tanh(), wk_nn_linear(32, 2, NULL)));
    wk_optimizer *adam = wk_adam(wk_parameters(policy), WK_OPTS(wk_adam_opts, .lr = 0.01));

    static history round;
    for (long i = 1; i <= rounds && wk_error() == WK_OK; i++) {
        double steps = play(policy, &round);
        printf("round %ld: balanced for %.0f of %d steps\n", i, steps, MOST_STEPS);
        if (steps >= GOOD_ENOUGH)
            break;
        learn(policy, adam, &round);
    }
    if (out)
        wk_export_onnx(policy, WK_TENSORS(wk_zeros(WK_DIMS(1, 4), NULL)), out,
                       WK_OPTS(wk_export_opts, .inputs = "state[batch, 4]", .outputs = "logits"));

    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
