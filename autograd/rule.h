/* Derivatives. A rule is written in wick's ops, so that a gradient can be differentiated again,
 * traced and exported like any other result. */
#ifndef AUTOGRAD_RULE_H
#define AUTOGRAD_RULE_H

#include "libtensor/dispatch/apply.h"

typedef struct backward_input {
    wk_tensor *value; /* NULL unless the rule keeps it */
    extents shape;
    wk_dtype dtype;
    bool needs_grad;

    /* The rule sets this where needs_grad is true; NULL means zero. The pass sums it over the
     * dimensions that were broadcast, and converts it to the input's dtype. */
    wk_tensor *grad;
} backward_input;

typedef struct backward_output {
    wk_tensor *value; /* NULL unless the rule keeps it */
    extents shape;
    wk_dtype dtype;
    wk_tensor *grad; /* NULL if this output was not used, but never for all of them */
} backward_output;

typedef struct backward_call {
    const void *attrs;
    backward_input *inputs;
    backward_output *outputs;
    int input_count, output_count;
    wk_tensor *grad;        /* that of the first output */
    const wk_tensor *spent; /* the same if only this rule can see it, for apply_over; else NULL */
    bool observed; /* the pass is recorded, or traced for export: no OP_UNOBSERVED op may be used */
} backward_call;

/* Sets of values for a rule to keep. Inputs from the 16th on share a bit. */
#define KEEP_INPUT(index) (1U << ((index) < 15 ? (index) : 15))
#define KEEP_OUTPUT(index) (KEEP_INPUT(index) << 16)
#define KEEP_INPUTS 0xffffU

typedef struct rule {
    const op_def *op;

    /* It runs in a scope of its own, and only if some input needs a gradient. */
    void (*backward)(backward_call *call);
    unsigned keeps;        /* whichever gradients are needed */
    unsigned keeps_for[3]; /* in addition, if that input's gradient is */

    /* In place of `backward`: why the outputs have no gradient. */
    const char *no_derivative;
} rule;

/* NULL if the op has no row. */
const rule *find_rule(const op_def *op);

#endif
