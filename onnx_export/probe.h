/* Probing. In C a size is a plain integer, and a tracer cannot see where it goes. So the model is
 * traced at other sizes, and on other values if shapes depend on those, to see what changes. */
#ifndef ONNX_EXPORT_PROBE_H
#define ONNX_EXPORT_PROBE_H

#include "onnx_export/axes.h"
#include "trace/session.h"

typedef struct probe {
    wk_trace *trace;
    const char *where; /* for a message: "at batch=3" */
} probe;

typedef struct probe_set {
    const trace_subject *subject;
    wk_tensors examples, more_examples;
    wk_trace *main; /* the trace of the examples, in which the differences are marked */
    axis_set axes;
    probe *items; /* the first is `main` */
    int count;
} probe_set;

/* Fills in `items`, in the current scope. Sizes that the model itself rejects are left out. */
bool run_probes(probe_set *probes, bool dense);

/* "batch=1..32, time=1..48": the ranges that the probes cover. */
const char *describe_checked_ranges(const probe_set *probes);

/* The size of a dimension of one of the main trace's values, in one probe. */
static inline int64_t probed_size(const probe_set *probes, int which, int value, int dim)
{
    return probes->items[which].trace->values.items[value]->shape.items[dim];
}

#endif
