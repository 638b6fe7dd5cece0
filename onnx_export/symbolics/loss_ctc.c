/* ONNX has no CTC loss, so this is ctc_loss_in_steps in its nodes, with a step for each frame. */
#include <math.h>

#include "libtensor/ops/loss.h"
#include "onnx_export/positions.h"
#include "onnx_export/symbolics/reduce_nodes.h"

static term integer_input(export_call *call, int index)
{
    return term_cast(input_term(call, index), WK_INT64);
}

static term as_column(term vector)
{
    return term_followed_by_ones(vector, 1);
}

static term times_size(term x, extent size)
{
    return term_mul(x, term_extent(x.call, size));
}

/* Where each sequence's labels start among all of them, as a column. */
static term target_starts(export_call *call, term sequences)
{
    const onnx_value *targets = call->inputs[1];
    if (targets->rank == 2)
        return times_size(as_column(sequences), targets->shape.items[1]);
    term is_earlier = term_cast(term_less(sequences, as_column(sequences)), WK_INT64);
    return term_reduce("ReduceSum", term_mul(is_earlier, integer_input(call, 3)), WK_DIMS(1), true);
}

/* The class of each state, [N, 2S + 1], from a table of the blank and then all the labels. */
static term state_classes(export_call *call, term sequences, term states)
{
    const ctc_attrs *attrs = call->attrs;
    term labels_before = term_div(states, term_number(states, 2));
    term is_odd = term_not(term_equal(states, term_times(labels_before, 2)));
    term is_label = term_and(is_odd, term_less(labels_before, as_column(integer_input(call, 3))));
    term places = term_plus(term_add(target_starts(call, sequences), labels_before), 1);
    onnx_value *labels =
        onnx_reshape(call, integer_input(call, 1).value, EXTENTS(fixed_extent(-1)));
    onnx_value *table =
        onnx_concat(call, VALUES(onnx_ints(call, WK_DIMS(attrs->blank)), labels), 0);
    return term_gather((term){call, table, WK_INT64}, 0,
                       term_mul(places, term_cast(is_label, WK_INT64)));
}

static term states_back(term states, int distance)
{
    return term_maximum(term_plus(states, -distance), term_number(states, 0));
}

static term log_add(term a, term b, term c)
{
    term largest = term_maximum(a, term_maximum(b, c));
    term sum =
        term_add(term_unary("Exp", term_sub(a, largest)), term_unary("Exp", term_sub(b, largest)));
    sum = term_add(sum, term_unary("Exp", term_sub(c, largest)));
    return term_add(largest, term_unary("Log", sum));
}

/* The log-probability of being in each state after a sequence's last frame. */
static term final_alpha(export_call *call, term sequences, term states, int64_t frame_count)
{
    const onnx_value *input = call->inputs[0];
    term x = term_widened(input_term(call, 0)), impossible = term_number(x, CTC_IMPOSSIBLE);
    term classes = state_classes(call, sequences, states);
    term frames = term_unary_with("Flatten", x, WITH(INT_ATTR("axis", 1)));
    term emissions = term_gather(
        frames, 1, term_add(times_size(as_column(sequences), input->shape.items[2]), classes));
    emissions = term_maximum(emissions, impossible);

    term one_back = states_back(states, 1), two_back = states_back(states, 2);
    term is_first = term_below(states, 1);
    term cannot_skip =
        term_or(term_below(states, 2), term_equal(classes, term_gather(classes, 1, two_back)));
    term lengths = as_column(integer_input(call, 2));
    term alpha = term_where(is_first, term_number(x, 0), impossible);
    alpha =
        term_add(alpha, term_cast(term_times(lengths, 0), x.dtype)); /* a row for each sequence */
    for (int64_t t = 0; t < frame_count && !failed(); t++) {
        term frame = term_number(lengths, (double)t);
        term stepped = term_where(is_first, impossible, term_gather(alpha, 1, one_back));
        term skipped = term_where(cannot_skip, impossible, term_gather(alpha, 1, two_back));
        term next = term_add(log_add(alpha, stepped, skipped), term_gather(emissions, 0, frame));
        alpha = term_where(term_less(frame, lengths), next, alpha);
    }
    return alpha;
}

static void write_ctc_loss(export_call *call)
{
    const onnx_value *input = call->inputs[0], *targets = call->inputs[1];
    if (onnx_is_dynamic(input, 0))
        refuse(call, "it needs a fixed number of frames; pad them, and give input_lengths");
    int64_t frame_count = fixed_size(call, input->shape.items[0], "the number of frames");
    term states = term_counting(call, ctc_state_count(targets->shape.items[targets->rank - 1]));
    term alpha = final_alpha(call, term_counting(call, input->shape.items[1]), states, frame_count);
    term to_end = term_sub(term_times(as_column(integer_input(call, 3)), 2), states);
    term unfinished = term_or(term_below(to_end, 0), term_above(to_end, 1));
    term ends = term_where(unfinished, term_number(alpha, CTC_IMPOSSIBLE), alpha);
    term loss = term_neg(term_reduce("ReduceLogSumExp", ends, WK_DIMS(1), false));
    set_output(
        term_where(term_above(loss, -CTC_IMPOSSIBLE / 2), term_number(loss, INFINITY), loss));
}

const symbolic loss_ctc_symbolics[] = {
    {&ctc_loss_op, 7, .write = write_ctc_loss},
    {0},
};
