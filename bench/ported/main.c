/* wick_bench_ported: times a ported model's training step on one thread, and prints a line of JSON.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "bench/measure.h"
#include "bench/ported/ported.h"

static const ported_model *const models[] = {&graph_network, &pinn, &gru_decoder, &llama,
                                             &unet,          &gan,  NULL};

typedef struct session {
    const ported_model *ported;
    training run;
    double loss;
} session;

static int print_usage(void)
{
    fputs(
        "usage: wick_bench_ported NAME time SECONDS\n"
        "       wick_bench_ported NAME ops STEPS           print the time of each op\n"
        "       wick_bench_ported NAME losses STEPS FILE   start from a state dict in safetensors\n"
        "NAME is one of:",
        stderr);
    for (int i = 0; models[i]; i++)
        fprintf(stderr, " %s", models[i]->name);
    fputs("\n", stderr);
    return 2;
}

static void take_step(void *user)
{
    session *s = user;
    wk_scope *scope = wk_scope_open();
    s->loss = s->ported->step(&s->run);
    wk_scope_close(scope);
}

static void print_time(session *s, double seconds)
{
    double step = median_seconds(take_step, s, seconds, FEWEST_CALLS);
    if (wk_error() == WK_OK)
        printf("{\"model\": \"%s\", \"step_us\": %.3f, \"peak_mb\": %.1f}\n", s->ported->name,
               step * 1e6, peak_resident_mb());
}

static void print_ops(session *s, int steps)
{
    take_step(s);
    wk_profile *profile = wk_profile_start();
    for (int i = 0; i < steps; i++)
        take_step(s);
    wk_profile_stop(profile);
    const char *table = wk_profile_to_string(profile);
    if (table)
        puts(table);
}

static void print_losses(session *s, int steps, const char *path)
{
    wk_load_state_dict(s->run.model, wk_load_safetensors(path, NULL), NULL);
    for (int i = 0; i < steps && wk_error() == WK_OK; i++) {
        take_step(s);
        printf("%.17g\n", s->loss);
    }
}

int main(int argc, char **argv)
{
    session s = {0};
    for (int i = 0; argc >= 4 && models[i]; i++)
        s.ported = strcmp(argv[1], models[i]->name) == 0 ? models[i] : s.ported;
    if (!s.ported)
        return print_usage();
    char *end;
    double amount = strtod(argv[3], &end);
    bool times = strcmp(argv[2], "time") == 0, loads = strcmp(argv[2], "losses") == 0;
    if (*end != '\0' || !(amount >= 0 && amount <= INT32_MAX) || argc != 4 + loads ||
        !(times || loads || strcmp(argv[2], "ops") == 0))
        return print_usage();

    wk_scope *program = wk_scope_open();
    wk_set_num_threads(1);
    wk_seed(0);
    s.run = s.ported->start();
    if (times)
        print_time(&s, amount);
    else if (loads)
        print_losses(&s, (int)amount, argv[4]);
    else
        print_ops(&s, (int)amount);
    wk_scope_close(program);
    return wk_error() == WK_OK ? 0 : 1;
}
