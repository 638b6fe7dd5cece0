/* The CTC loss in ordinary ops, one frame at a time. */
#include <math.h>
#include <wick/arithmetic.h>
#include <wick/compare.h>
#include <wick/copy.h>
#include <wick/index.h>
#include <wick/scan.h>
#include <wick/shape.h>

#include "libtensor/base/scope.h"
#include "libtensor/ops/creation.h"
#include "libtensor/ops/dynamic.h"
#include "libtensor/ops/loss.h"
#include "libtensor/ops/reduce.h"
#include "libtensor/ops/view.h"

static wk_tensor *as_column(wk_tensor *integers)
{
    return wk_unsqueeze(wk_to(integers, WK_INT64), 1);
}

/* The class of each of the states, [N, 2S + 1]: the labels, with blanks around them. */
static wk_tensor *state_classes(wk_tensor *targets, wk_tensor *lengths, wk_tensor *states,
                                int64_t blank)
{
    if (!READY(lengths, states))
        return NULL;
    wk_tensor *starts = targets->rank == 1
                            ? wk_sub(wk_cumsum(lengths, 0), lengths)
                            : wk_mul(as_column(positions_below(extent_of(targets, 0))),
                                     extent_tensor(extent_of(targets, 1)));
    wk_tensor *labels_before = wk_floor_divide(states, wk_scalar_int(2));
    wk_tensor *is_odd = wk_ne(states, wk_add(labels_before, labels_before));
    wk_tensor *is_label = wk_logical_and(is_odd, wk_lt(labels_before, lengths));
    extent label_count = element_count_of(targets);
    wk_tensor *places =
        wk_where(is_label, wk_add(starts, labels_before), extent_tensor(label_count));
    wk_tensor *labels = reshape_to(wk_to(targets, WK_INT64), EXTENTS(label_count));
    wk_tensor *table =
        wk_cat(WK_TENSORS(labels, full_of(EXTENTS(fixed_extent(1)), WK_INT64, (double)blank)), 0);
    return reshape_to(wk_index_select(table, 0, wk_flatten(places, 0, 1)),
                      EXTENTS(extent_of(lengths, 0), extent_of(states, 0)));
}

/* Moves the columns of a matrix to the right. */
static wk_tensor *shift_states(wk_tensor *x, int64_t distance, double fill)
{
    if (!x)
        return NULL;
    wk_tensor *padding = full_of(EXTENTS(extent_of(x, 0), fixed_extent(distance)), x->dtype, fill);
    return narrow_to(wk_cat(WK_TENSORS(padding, x), 1), 1, fixed_extent(0), extent_of(x, 1));
}

wk_tensor *ctc_loss_in_steps(wk_tensor *const *inputs, const ctc_attrs *attrs)
{
    wk_tensor *log_probs = inputs[0], *targets = inputs[1];
    if (!READY(log_probs, targets))
        return NULL;
    wk_scope *scope = wk_scope_open();
    extents shape = extents_of(log_probs);
    shape.items[2] = ctc_state_count(extent_of(targets, targets->rank - 1));
    int64_t frame_count =
        read_op_count(shape.items[0], "pad the frames to a fixed number, and give input_lengths");
    wk_tensor *frames = as_column(inputs[2]), *lengths = as_column(inputs[3]);
    wk_tensor *states = positions_below(shape.items[2]);
    wk_tensor *classes = state_classes(targets, lengths, states, attrs->blank);
    wk_tensor *cannot_skip = wk_eq(classes, shift_states(classes, 2, 0));
    wk_tensor *emissions = wk_gather(at_least_float32(log_probs), 2, expand_to(classes, shape));
    emissions = wk_clamp(emissions, wk_scalar(CTC_IMPOSSIBLE), NULL);

    wk_tensor *alpha =
        wk_mul(wk_type_as(wk_gt(states, wk_scalar_int(0)), emissions), wk_scalar(CTC_IMPOSSIBLE));
    alpha = expand_to(alpha, extents_without(shape, 0));
    for (int64_t t = 0; t < frame_count && !failed(); t++) {
        wk_tensor *stepped = shift_states(alpha, 1, CTC_IMPOSSIBLE);
        wk_tensor *skipped =
            wk_masked_fill(shift_states(alpha, 2, CTC_IMPOSSIBLE), cannot_skip, CTC_IMPOSSIBLE);
        wk_tensor *paths =
            wk_logsumexp(wk_stack(WK_TENSORS(alpha, stepped, skipped), 0), WK_DIMS(0), false);
        alpha = wk_where(wk_gt(frames, wk_scalar_int(t)), wk_add(paths, wk_select(emissions, 0, t)),
                         alpha);
    }

    wk_tensor *to_end = wk_sub(wk_add(lengths, lengths), states);
    wk_tensor *unfinished =
        wk_logical_or(wk_lt(to_end, wk_scalar_int(0)), wk_gt(to_end, wk_scalar_int(1)));
    wk_tensor *likelihood =
        wk_logsumexp(wk_masked_fill(alpha, unfinished, CTC_IMPOSSIBLE), WK_DIMS(1), false);
    wk_tensor *losses = wk_masked_fill(wk_neg(likelihood),
                                       wk_lt(likelihood, wk_scalar(CTC_IMPOSSIBLE / 2)), INFINITY);
    return wk_scope_return(scope, wk_to(losses, log_probs->dtype));
}
