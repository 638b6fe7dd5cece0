/* A thread that walks down the rows of one set, and keeps to four neighbouring channels. */
#include "norm.glsl"

const uint WIDE = 0;
#include "teams.glsl"

uint own_set;
uvec4 own_channels; /* the last repeats, if there are too few */

void take_channels()
{
    take_seat();
    own_set = seat.line;
    uvec4 channels = 4 * take_coordinate(own_set, args.fours) + uvec4(0, 1, 2, 3);
    own_channels = IS_ALIGNED != 0 ? channels : min(channels, args.channels - 1);
}

number4 gather(address data, uvec4 offsets, uint dtype)
{
    return number4(load(data, int(offsets.x), dtype), load(data, int(offsets.y), dtype),
                   load(data, int(offsets.z), dtype), load(data, int(offsets.w), dtype));
}

/* `row` counts through all sets. */
number4 read_channels(address data, uint row, uint dtype)
{
    uvec4 offsets = row * args.channels + own_channels;
    return IS_ALIGNED != 0 ? load4(data, int(offsets.x), dtype) : gather(data, offsets, dtype);
}

void write_channels(address data, uint row, uint dtype, number4 values)
{
    ivec4 offsets = ivec4(row * args.channels + own_channels);
    if (IS_ALIGNED != 0) {
        store4(data, offsets.x, dtype, values);
        return;
    }
    [[unroll]] for (int i = 0; i < 4; i++) store(data, offsets[i], dtype, values[i]);
}

number4 read_parameter(address data, number fallback)
{
    return data != 0 ? read_channels(data, 0, PARAMETER_DTYPE) : number4(fallback);
}

number4 read_statistic(address data)
{
    if (SHARING != BY_GROUP)
        return read_channels(data, 0, SHARING == AS_GIVEN ? PARAMETER_DTYPE : NUMBER_DTYPE);
    uvec4 groups;
    [[unroll]] for (int i = 0; i < 4; i++) groups[i] = divide(own_channels[i], args.group_size);
    return gather(data, own_set * args.groups.size + groups, NUMBER_DTYPE);
}

struct channel_factors {
    number4 mean, inverse_std, weight, bias;
};

channel_factors read_factors()
{
    number4 spread = read_statistic(args.inverse_std);
    [[unroll]] for (int i = 0; i < 4; i++) spread[i] =
        SHARING == AS_GIVEN ? inverse_deviation(spread[i]) : spread[i];
    return channel_factors(read_statistic(args.mean), spread, read_parameter(args.weight, 1),
                           read_parameter(args.bias, 0));
}

/* It is precise, so that both passes agree on what is clamped. */
number4 normalized(number4 x, channel_factors of)
{
    precise number4 y = fma(x - of.mean, of.inverse_std * of.weight, of.bias);
    return y;
}

number4 gradient_through_clamp(number4 grad, number4 x, channel_factors of)
{
    if (CLAMPS == 0)
        return grad;
    number4 y = normalized(x, of);
    grad = mix(grad, number4(0), lessThanEqual(y, number4(value_of(args.lowest))));
    return mix(grad, number4(0), greaterThanEqual(y, number4(value_of(args.highest))));
}
