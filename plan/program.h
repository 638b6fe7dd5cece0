/* A program is a graph made ready to run: a list of kernel calls whose operands have places. It
 * never changes, so any number of plans can share it. */
#ifndef PLAN_PROGRAM_H
#define PLAN_PROGRAM_H

#include "trace/trace_graph.h"

typedef enum region_kind {
    REGION_BLOCK,    /* at `offset` in each plan's block */
    REGION_PORT,     /* the caller's buffer, or the state */
    REGION_CONSTANT, /* at `data` */
} region_kind;

/* The memory of a tensor and its views, or a step's scratch memory. */
typedef struct plan_region {
    region_kind kind;
    size_t size, offset;
    size_t last_step; /* that uses it */
    int port;         /* the graph's inputs, then its outputs */
    char *data;
    bool is_placed; /* it has its offset, or `data` is the program's own copy */
} plan_region;

typedef struct plan_operand {
    wk_tensor layout;    /* with no data and no storage */
    plan_region *region; /* NULL if the operand is absent */
} plan_operand;

typedef struct plan_step {
    op_call call;           /* with no tensors and no scratch memory */
    plan_operand *operands; /* the inputs, then the outputs */
    plan_region *scratch;   /* it starts with the packed memory, unless call.packs_once is set */
    const char *module_path;
} plan_step;

/* A handle. */
typedef struct plan_program {
    arena *memory;
    LIST_OF(plan_step) steps;
    size_t block_size;
    int threads;
} plan_program;

/* The program of a graph that went through trace_fuse_for_inference. It copies what it needs. */
plan_program *program_of_trace(const wk_trace *trace, int threads);

/* Gives each region of the block an offset, at which nothing else lies while it is in use. */
bool program_place_regions(plan_program *program);

static inline int step_operand_count(const plan_step *step)
{
    return step->call.input_count + step->call.output_count;
}

/* What a kernel reads from its thread, which must be the same when it is prepared and run. */
typedef struct kernel_settings {
    int workers;
    bool blas_forbidden;
} kernel_settings;

/* Returns the settings that it replaces. */
static inline kernel_settings swap_kernel_settings(kernel_settings settings)
{
    kernel_settings old = {this_thread.workers, this_thread.blas_forbidden};
    this_thread.workers = settings.workers;
    this_thread.blas_forbidden = settings.blas_forbidden;
    return old;
}

#endif
