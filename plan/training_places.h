/* Places are the tensors that outlast a step in a training plan's block: gradients, the optimizer's
 * state, and the values that wait to be written. The plan lends them out as ordinary tensors, and
 * uses one again only once nobody else holds it. */
#ifndef PLAN_TRAINING_PLACES_H
#define PLAN_TRAINING_PLACES_H

#include "optim/optimizer.h"
#include "trace/training_trace.h"

/* A handle. */
typedef struct training_places training_places;

/* Lays the places out, with no memory yet. With `accumulates`, each gradient gets two. */
training_places *places_new(const wk_trace *graph, wk_optimizer *optimizer, bool accumulates);

size_t places_size(const training_places *places);

/* Puts the places at `offset` in a block. If that is the caller's, those that are still lent out
 * when the handle dies move to memory of their own. */
bool places_bind(training_places *places, storage *block, size_t offset, bool is_callers);

/* The layout of each output of the graph after the function's results. */
const wk_tensor *places_layout(const training_places *places, size_t index);

/* Moves the optimizer's state into its places, as far as nobody else holds either. */
void places_take_state(training_places *places);

/* Stores the address of each such output. It allocates only for a gradient with no free place. */
bool places_begin_step(training_places *places, void **ports);

/* Unless an error is pending, hands the gradients to their leaves and writes what the model wrote.
 * Each places_begin_step needs this call. */
void places_end_step(training_places *places);

#endif
