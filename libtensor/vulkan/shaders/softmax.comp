#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "softmax_args.h"

ARGS(softmax_args);
CONSTANT(0, DTYPE);
CONSTANT(1, WIDE);
CONSTANT(2, TAKES_LOG);
CONSTANT(3, IS_BACKWARD);

#include "teams.glsl"

#include "exponentials.glsl"

DEFINE_LOCATE(locate, args.lines.starts, 3)

void forward(strided_line x, strided_line y)
{
    number largest, sum = sum_exponentials(x, DTYPE, largest);
    number scale = TAKES_LOG != 0 ? log_of(sum) : quotient_of(1, sum);
    FOR_EACH_FOUR (at) {
        precise number4 shifted = read_four(x, at, DTYPE, 0) - largest;
        write_four(y, at, DTYPE, TAKES_LOG != 0 ? shifted - scale : exp_of_four(shifted) * scale);
    }
}

void backward(strided_line y, strided_line result, strided_line grad)
{
    number4 sums = number4(0);
    FOR_EACH_FOUR (at)
        sums += read_four(grad, at, DTYPE, 0) *
                (TAKES_LOG != 0 ? number4(1) : read_four(y, at, DTYPE, 0));
    number sum = OVER_TEAM(team_sum, sum_of(sums));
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
