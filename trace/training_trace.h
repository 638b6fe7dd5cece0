/* The graph of a loss and its gradients. Tensors from outside are no constants in it: they are its
 * further inputs, and what the model writes to them are its further outputs. */
#ifndef TRACE_TRAINING_TRACE_H
#define TRACE_TRAINING_TRACE_H

#include <wick/module.h>

#include "autograd/pass_order.h"
#include "trace/recorder.h"

typedef struct outside_tensor {
    wk_tensor *tensor;
    trace_value *value; /* before any write */
    bool is_input;      /* of the graph. Else it is unused, or a constant as below */
    bool was_read;      /* the host read values or sizes from it, which the graph has as numbers */
} outside_tensor;

/* A handle, which retains all that it lists. The graph's inputs are the batch, and then each of
 * `outside` with `is_input`. Its outputs are the function's results, the gradients, and then the
 * last value of each of `written`. */
typedef struct training_trace {
    int result_count;

    LIST_OF(outside_tensor) outside;
    LIST_OF(wk_tensor *) written;
    leaf_gradients gradients; /* whose tensors show the layouts alone */
    map modules;              /* that were used, by address */

    int kept_count; /* of references that the function still holds to tensors that it made */
} training_trace;

/* `subject` gives the loss first. `loss_gradient` has one element, or is NULL for 1. */
wk_trace *trace_training(trace_subject subject, wk_tensors batch, wk_tensor *loss_gradient);

/* What trace_subject_on does for such a subject. Tensors from outside are still constants. */
wk_trace *trace_step_once(const trace_subject *subject, wk_tensors batch);

#endif
