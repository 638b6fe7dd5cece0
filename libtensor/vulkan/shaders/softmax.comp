#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "softmax_args.h"

ARGS(softmax_args);
CONSTANT(0, STAGE);
CONSTANT(1, WIDE);
CONSTANT(2, TAKES_LOG);
CONSTANT(3, IS_BACKWARD);
CONSTANT(4, DTYPE);

#include "teams.glsl"

#include "exponentials.glsl"

DEFINE_LOCATE(locate, args.lines.starts, 3)

/* One of the two totals of a part of the team's line. */
int total_at(uint part, uint which)
{
    return int(2 * (seat.line * args.teams.parts + part) + which);
}

void store_totals(number sum, number largest)
{
    if (leads_team()) {
        store(args.totals, total_at(seat.part, 0), NUMBER_DTYPE, sum);
        store(args.totals, total_at(seat.part, 1), NUMBER_DTYPE, largest);
    }
}

exponentials exponentials_of_parts()
{
    exponentials own = NO_EXPONENTIALS;
    for (uint part = seat.member; part < args.teams.parts; part += args.teams.width)
        add_exponentials(own,
                         number4(load(args.totals, total_at(part, 1), NUMBER_DTYPE), -INFINITY,
                                 -INFINITY, -INFINITY),
                         number4(load(args.totals, total_at(part, 0), NUMBER_DTYPE), 0, 0, 0));
    return team_exponentials(own);
}

void forward(strided_line x, strided_line y)
{
    exponentials line = STAGE == FROM_TOTALS ? exponentials_of_parts() : sum_exponentials(x, DTYPE);
    if (STAGE == TO_TOTALS) {
        store_totals(line.sum, line.largest);
        return;
    }
    number scale = TAKES_LOG != 0 ? log_of(line.sum) : quotient_of(1, line.sum);
    FOR_EACH_FOUR (at) {
        precise number4 shifted = read_four(x, at, DTYPE, 0) - line.largest;
        write_four(y, at, DTYPE, TAKES_LOG != 0 ? shifted - scale : exp_of_four(shifted) * scale);
    }
}

number sum_gradient(strided_line y, strided_line grad)
{
    number4 sums = number4(0);
    if (STAGE == FROM_TOTALS) {
        for (uint part = seat.member; part < args.teams.parts; part += args.teams.width)
            sums.x += load(args.totals, total_at(part, 0), NUMBER_DTYPE);
    } else {
        FOR_EACH_FOUR (at)
            sums += read_four(grad, at, DTYPE, 0) *
                    (TAKES_LOG != 0 ? number4(1) : read_four(y, at, DTYPE, 0));
    }
    return OVER_TEAM(team_sum, sum_of(sums));
}

void backward(strided_line y, strided_line result, strided_line grad)
{
    number sum = sum_gradient(y, grad);
    if (STAGE == TO_TOTALS) {
        store_totals(sum, 0);
        return;
    }
    FOR_EACH_FOUR (at) {
        number4 own = read_four(y, at, DTYPE, 0), slope = read_four(grad, at, DTYPE, 0);
        write_four(result, at, DTYPE,
                   TAKES_LOG != 0 ? slope - exp_of_four(own) * sum : own * (slope - sum));
    }
}

void run()
{
    take_seat();
    int starts[3];
    locate(seat.line, starts);
    strided_line source = LINE_OF(args.lines, starts, 0), result = LINE_OF(args.lines, starts, 1);
    if (IS_BACKWARD != 0)
        backward(source, result, LINE_OF(args.lines, starts, 2));
    else
        forward(source, result);
}
