/* What the plans that share a model have in common: the graph as it was traced, without its
 * weights, so that new ones can go through the passes again. */
#ifndef PLAN_PLAN_SOURCE_H
#define PLAN_PLAN_SOURCE_H

#include "plan/signature.h"
#include "trace/recorder.h"

/* A handle. */
typedef struct plan_source {
    arena *memory;
    const wk_trace *trace; /* with the constants that have no names */
    plan_signature signature;
    int threads;
    int64_t data_bound;
    bool streams;                  /* along its one axis */
    wk_named_tensors read_weights; /* as they were when the model read values from them */
} plan_source;

/* Traces the subject. `module` may be NULL. */
plan_source *source_of(trace_subject subject, const wk_module *module, wk_tensors examples,
                       wk_plan_opts options);

/* That `weights` would not all be ignored. */
bool check_weights_are_used(const plan_source *source, wk_named_tensors weights);

/* The program for these weights. */
plan_program *compile_source(const plan_source *source, wk_named_tensors weights);

#endif
