#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "label_loss_args.h"

ARGS(label_loss_args);
CONSTANT(0, STAGE);
CONSTANT(1, DTYPE);
CONSTANT(2, LABEL_DTYPE);
CONSTANT(3, WIDE);
CONSTANT(4, FROM_LOGITS);
CONSTANT(5, SMOOTHS);

#include "teams.glsl"

#include "exponentials.glsl"

const int IGNORED = -1;

DEFINE_LOCATE(locate, args.lines.starts, 3)

/* One that is out of range is reported, and then ignored. */
int label_at(int position)
{
    int64_t label = load_integer(args.lines.starts.data[1], position, LABEL_DTYPE);
    if (label == args.ignore_index)
        return IGNORED;
    if (uint64_t(label) < args.classes)
        return int(label);
    report_fault(0, label, position, args.classes);
    return IGNORED;
}

number weight_of(int label)
{
    return label == IGNORED ? 0 : args.weights != 0 ? load(args.weights, label, DTYPE) : 1;
}

number4 class_weights(uint at)
{
    return args.weights != 0 ? read_four(strided_line(args.weights, 0, 1), at, DTYPE, 0)
                             : number4(are_in_part(at));
}

/* The sum of one of the two numbers in all the totals. */
number add_totals(int which)
{
    number sum = 0;
    for (uint i = local_index(); i < args.total_count; i += GROUP_SIZE)
        sum += load(args.totals, 2 * int(i) + which, NUMBER_DTYPE);
    return team_sum(sum, GROUP_SIZE);
}

/* Over this group's labels, if `groups` share them all. */
number weigh_labels(uint group, uint groups)
{
    number sum = 0;
    for (uint i = group * GROUP_SIZE + local_index(); i < args.teams.lines;
         i += groups * GROUP_SIZE)
        sum += weight_of(label_at(int(i)));
    return team_sum(sum, GROUP_SIZE);
}

void store_totals(number loss, number weight)
{
    if (local_index() != 0)
        return;
    if (STAGE == ADD_LOSSES || args.totals == 0) {
        store(args.values, 0, DTYPE, args.is_mean != 0 ? quotient_of(loss, weight) : loss);
        return;
    }
    store(args.totals, 2 * int(group_index()), NUMBER_DTYPE, loss);
    store(args.totals, 2 * int(group_index()) + 1, NUMBER_DTYPE, weight);
}

number loss_of(strided_line scores, int label, number weight)
{
    exponentials line = FROM_LOGITS != 0 ? sum_exponentials(scores, DTYPE) : exponentials(0, 1);
    number largest = line.largest, log_sum = log_of(line.sum), even = 0;
    if (SMOOTHS != 0) {
        FOR_EACH_FOUR (at) {
            precise number4 losses = largest - read_four(scores, at, DTYPE, largest) + log_sum;
            even += sum_of(class_weights(at) * losses);
        }
        even = value_of(args.even_share) * OVER_TEAM(team_sum, even);
    }
    if (label == IGNORED)
        return 0;
    precise number own =
        largest - load(scores.data, scores.start + label * scores.step, DTYPE) + log_sum;
    return value_of(args.own_share) * weight * own + even;
}

void find_losses(strided_line scores, int position, int label)
{
    number weight = weight_of(label), loss = loss_of(scores, label, weight);
    if (args.is_reduced != 0)
        store_totals(team_sum(leads_team() ? loss : 0, GROUP_SIZE),
                     team_sum(leads_team() ? weight : 0, GROUP_SIZE));
    else if (leads_team())
        store(args.values, position, DTYPE, loss);
}

number weight_of_classes()
{
    number sum = 0;
    FOR_EACH_FOUR (at)
        sum += sum_of(class_weights(at));
    return OVER_TEAM(team_sum, sum);
}

/* With t the weighted target times the sample's gradient, it is softmax(x) * sum(t) - t. */
void find_gradient(strided_line scores, strided_line result, int position, int label)
{
    number grad = load(args.values, args.is_reduced != 0 ? 0 : position, DTYPE);
    if (args.is_mean != 0)
        grad = quotient_of(grad, args.totals != 0 ? add_totals(1) : weigh_labels(0, 1));
    grad = label == IGNORED ? 0 : grad;
    number own = grad * value_of(args.own_share) * weight_of(label);
    number even = grad * value_of(args.even_share);
    exponentials line = FROM_LOGITS != 0 ? sum_exponentials(scores, DTYPE) : exponentials(0, 1);
    number scale = quotient_of(SMOOTHS != 0 ? own + even * weight_of_classes() : own, line.sum);
    FOR_EACH_FOUR (at) {
        number4 slopes = number4(0);
        if (FROM_LOGITS != 0)
            slopes = exp_of_four(read_four(scores, at, DTYPE, 0) - line.largest) * scale;
        if (SMOOTHS != 0)
            slopes -= even * class_weights(at);
        write_four(result, at, DTYPE,
                   mix(slopes, slopes - own, equal(four_positions(at), uvec4(label))));
    }
}

void run()
{
    if (STAGE == ADD_LOSSES) {
        store_totals(add_totals(0), add_totals(1));
        return;
    }
    if (STAGE == WEIGH_LABELS) {
        store_totals(0, weigh_labels(group_index(), header.group_count));
        return;
    }
    take_seat();
    int starts[3];
    locate(seat.line, starts);
    strided_line scores = LINE_OF(args.lines, starts, 0);
    int label = label_at(starts[1]);
    if (STAGE == FIND_LOSSES)
        find_losses(scores, starts[1], label);
    else
        find_gradient(scores, LINE_OF(args.lines, starts, 2), starts[1], label);
}
