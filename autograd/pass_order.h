/* The part of the tape that one backward pass walks, and what the pass holds for each node. */
#ifndef AUTOGRAD_PASS_ORDER_H
#define AUTOGRAD_PASS_ORDER_H

#include "autograd/tape.h"
#include "libtensor/base/arena.h"
#include "libtensor/base/map.h"
#include "libtensor/base/memory.h"

typedef struct backward_task {
    tape_node *node;
    struct backward_task *next; /* in the stack of the search, and later in that of ready tasks */
    int inputs_searched;
    int waiting_for;    /* gradients that are still to arrive */
    bool wanted;        /* the caller asked for the gradient of one of its outputs */
    bool runs;          /* its rule leads to something that is wanted */
    wk_tensor *grads[]; /* for each output, the sum so far, which the task retains */
} backward_task;

typedef struct leaf_gradient {
    grad_record *leaf;
    wk_tensor *grad;
} leaf_gradient;

typedef LIST_OF(leaf_gradient) leaf_gradients;

typedef struct schedule {
    arena *memory;
    map tasks; /* by node */
    bool wants_all_leaves;
    leaf_gradients *found; /* if set, their gradients go here and are not stored */
    backward_task *ready;
} schedule;

/* Finds the tasks between `outputs` and `inputs`, or all leaves if `inputs` is NULL. The schedule
 * belongs to the current scope. */
schedule *schedule_new(wk_tensors outputs, const wk_tensors *inputs);

/* The task that an edge leads to, or NULL if no gradient is needed there. */
backward_task *task_at(const schedule *plan, tape_edge edge);

/* Notes that one gradient has arrived. After the last, the task is ready. */
void task_arrived(schedule *plan, backward_task *task);

/* Takes a task whose gradients have all arrived, or NULL if none is left. */
backward_task *next_task(schedule *plan);

#endif
