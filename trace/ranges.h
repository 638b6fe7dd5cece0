/* Tracing a model so that its graph holds at every size of its dynamic axes. */
#ifndef TRACE_RANGES_H
#define TRACE_RANGES_H

#include "trace/session.h"
#include "trace/varying.h"

/* Most models are traced once. One that reads dynamic sizes as plain integers is traced at every
 * combination of those axes' ranges. Its graph then computes the numbers that vary, and requires
 * the sizes to be among those that were tried. */
wk_trace *trace_at_every_size(const trace_subject *subject, wk_tensors examples);

/* What ranges.c found, for tabulate.c. A combination's number counts the last axis fastest. */
typedef struct range_survey {
    const axis_set *axes;
    varying_places places;
    int64_t combination_count;
    wk_tensor *accepted; /* uint8, by combination: whether the model takes those sizes */
    wk_tensor **tables;  /* by place: its number or tensor for each combination, or NULL */
} range_survey;

/* Sets the sizes of the axes that vary to those of a combination. */
void sizes_of_combination(const range_survey *survey, int64_t combination, int64_t *sizes);

/* Makes the graph compute its varying numbers from the axes, and check the axes. */
bool tabulate(wk_trace *trace, const range_survey *survey);

#endif
