#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

/* Layer and RMS norm. A team reads its row from memory once, and then again from the cache. */
#include "norm.glsl"

#define WIDE IS_ALIGNED
#include "teams.glsl"

DEFINE_TEAM_REDUCTION(team_sum, number, ADD)

strided_line row_of(address data)
{
    return strided_line(data, int(seat.line * args.channels), 1);
}

number4 read_parameter(address data, uint at, number fallback)
{
    return data != 0 ? read_four(strided_line(data, 0, 1), at, PARAMETER_DTYPE, 0)
                     : number4(fallback);
}

/* Past the end it is 0. */
number4 read_centered(uint at, number mean)
{
    precise number4 centered = read_four(row_of(args.x), at, DTYPE, mean) - mean;
    return centered;
}

number4 read_weighted_gradient(uint at)
{
    return read_four(row_of(args.second), at, DTYPE, 0) * read_parameter(args.weight, at, 1);
}

number row_mean(number4 sums)
{
    return quotient_of(OVER_TEAM(team_sum, sum_of(sums)), number(max(args.channels, 1)));
}

void forward()
{
    number4 sums = number4(0), squares = number4(0);
    number mean = 0;
    if (args.is_centered != 0) {
        FOR_EACH_FOUR (at)
            sums += read_centered(at, 0);
        mean = row_mean(sums);
    }
    FOR_EACH_FOUR (at) {
        number4 centered = read_centered(at, mean);
        squares += centered * centered;
    }
    number inverse_std = inverse_deviation(row_mean(squares));
    FOR_EACH_FOUR (at)
        write_four(row_of(args.result), at, DTYPE,
                   read_centered(at, mean) * inverse_std * read_parameter(args.weight, at, 1) +
                       read_parameter(args.bias, at, 0));
    if (leads_team()) {
        store(args.mean, int(seat.line), NUMBER_DTYPE, mean);
        store(args.inverse_std, int(seat.line), NUMBER_DTYPE, inverse_std);
    }
}

void backward()
{
    number mean = load(args.mean, int(seat.line), NUMBER_DTYPE);
    number inverse_std = load(args.inverse_std, int(seat.line), NUMBER_DTYPE);
    number4 sums = number4(0), products = number4(0);
    FOR_EACH_FOUR (at) {
        number4 grad = read_weighted_gradient(at);
        sums += grad;
        products += grad * (read_centered(at, mean) * inverse_std);
    }
    number shift = args.is_centered != 0 ? row_mean(sums) : 0;
    number scale = row_mean(products) * inverse_std;
    FOR_EACH_FOUR (at)
        write_four(row_of(args.result), at, DTYPE,
                   (read_weighted_gradient(at) - (read_centered(at, mean) * scale + shift)) *
                       inverse_std);
}

void run()
{
    take_seat();
    if (IS_BACKWARD != 0)
        backward();
    else
        forward();
}
