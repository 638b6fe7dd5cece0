#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

/* Takes each element through its channel's factors. The result may lie over either input. */
#include "norm_columns.glsl"

number4 forward(number4 x, number4 residual, channel_factors of)
{
    number4 y = HAS_SECOND != 0 ? normalized(x, of) + residual : normalized(x, of);
    if (CLAMPS == 0)
        return y;
    number4 lowest = number4(value_of(args.lowest)), highest = number4(value_of(args.highest));
    y = mix(y, lowest, lessThan(y, lowest));
    return mix(y, highest, greaterThan(y, highest));
}

/* What each element's gradient gets through one of the statistics. */
number4 slope_through(address total, channel_factors of)
{
    number4 weighted =
        SHARING == BY_GROUP ? read_statistic(total) : read_statistic(total) * of.weight;
    return weighted * of.inverse_std / -number(args.rows * args.group_size.size);
}

void run()
{
    take_channels();
    if (seat.first >= seat.end)
        return;
    uvec4 rows = own_set * args.rows + safe_positions(seat.first);
    number4 x[4], second[4], shift, scale;
    [[unroll]] for (int i = 0; i < 4; i++)
    {
        x[i] = read_channels(args.x, rows[i], DTYPE);
        second[i] = HAS_SECOND != 0 ? read_channels(args.second, rows[i], DTYPE) : number4(0);
    }
    channel_factors of = read_factors();
    if (IS_BACKWARD != 0 && SHARING != AS_GIVEN) {
        shift = slope_through(args.totals[0], of);
        scale = slope_through(args.totals[1], of) * of.inverse_std;
    }
    [[unroll]] for (int i = 0; i < 4; i++)
    {
        number4 result = IS_BACKWARD != 0 ? gradient_through_clamp(second[i], x[i], of) *
                                                (of.inverse_std * of.weight)
                                          : forward(x[i], second[i], of);
        precise number4 centered = x[i] - of.mean;
        if (IS_BACKWARD != 0 && SHARING != AS_GIVEN)
            result += centered * scale + shift;
        if (are_in_part(seat.first)[i])
            write_channels(args.result, rows[i], DTYPE, result);
    }
}
