/* A trace states a write as a new value: the old one with a part replaced. Where the old one is
 * dead afterwards, the write can happen in its memory. */
#ifndef PLAN_WRITES_IN_PLACE_H
#define PLAN_WRITES_IN_PLACE_H

#include "plan/program.h"

/* How a value is to be made. */
typedef struct making {
    /* The value that it is written into, or NULL if it is computed as usual. */
    const trace_value *in_place_of;

    /* Its node only puts a view back that was written in place, and so has nothing to do. */
    bool is_done;

    bool changes_state; /* so a run that fails must undo it */
} making;

/* One for each value of the graph, in the current scope. The graph's formulas must be in use. */
making *find_writes_in_place(const wk_trace *trace, const program_request *request);

/* Whether a node's result is a view of its first input at every size and stride. */
bool surely_gives_view(const trace_node *node);

/* Whether a state's next value is itself with more at the end of one dynamic dimension. Its
 * elements are then those of the next value too, so nothing may write to them. */
bool only_grows(const trace_value *state, const trace_value *next);

#endif
