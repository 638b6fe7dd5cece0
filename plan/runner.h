/* A runner is one thread's instance of a program: a block, and calls whose tensors lie in it. */
#ifndef PLAN_RUNNER_H
#define PLAN_RUNNER_H

#include "plan/program.h"

/* A tensor in a port, whose address is known only when a run starts. */
typedef struct port_use {
    wk_tensor *tensor;
    int port;
} port_use;

/* A handle. */
typedef struct plan_runner {
    arena *memory;
    const plan_program *program;
    op_call *calls; /* one for each step */
    LIST_OF(port_use) port_uses;
    char *spare; /* the end of the block, which the program leaves alone */
} plan_runner;

plan_runner *runner_new(const plan_program *program, size_t spare_size);

/* `ports` has the address of each input and output of the graph. It allocates nothing. */
void runner_run(const plan_runner *runner, void *const *ports);

#endif
