#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64 int64
#include "kernel.glsl"

#include "boxes_args.h"

ARGS(boxes_args);
CONSTANT(0, KIND);
CONSTANT(1, DTYPE);
CONSTANT(2, AXES);
CONSTANT(3, LANES);
CONSTANT(4, READS_LANES); /* the source has them side by side too */
CONSTANT(5, HAS_TEAMS);

#include "lanes.glsl"

struct taps {
    int first, count, denominator;
};

struct partial {
    number4 value;
    ivec4 position; /* of a maximum */
};

/* The thread's result, its place along each axis and within its image, and its box. */
uint result, image, pixel;
int place[BOX_AXES], own_position, from_start;
taps box[BOX_AXES];

#include "box_pool.glsl"

#ifdef INT64
#define LOWEST (DTYPE == WK_UINT64 ? 0l : 1l << 63)
#define is_above(a, b) (DTYPE == WK_UINT64 ? uint64_t(a) > uint64_t(b) : (a) > (b))
#else
#define LOWEST (-INFINITY)
#define is_above(a, b) ((a) > (b))
#include "box_grid.glsl"

address row_of(uint axis)
{
    return element_at(args.axes[axis].resize.rows, place[axis], args.axes[axis].resize.row_bytes);
}
#endif

taps taps_along(uint axis)
{
#ifndef INT64
    if (KIND >= BOX_GRID_SAMPLE)
        return taps_around(axis, pixel);
    if (KIND == BOX_RESIZE) {
        uvec2 ends = Bits2x32(row_of(axis)).value;
        return taps(int(ends.x), int(ends.y), 1);
    }
    if (KIND >= BOX_MAX_POOL_BACKWARD)
        return windows_over(args.axes[axis].pool, place[axis]);
#endif
    return window_at(args.axes[axis].pool, place[axis]);
}

/* Whether tap k reads an item of the source. */
bool find_tap(uint axis, int k, out int item, out number weight)
{
    item = box[axis].first + k * int(KIND <= BOX_AVG_POOL ? args.axes[axis].pool.dilation.size : 1);
    weight = 1;
#ifndef INT64
    if (axis >= AXES)
        return true;
    if (KIND >= BOX_GRID_SAMPLE)
        return find_grid_tap(axis, k, item, weight);
    if (KIND == BOX_RESIZE && args.axes[axis].resize.has_weights != 0)
        weight = load(row_of(axis) + 8, k, NUMBER_DTYPE);
    if (KIND == BOX_AVG_POOL_BACKWARD) {
        if (args.divisor_override.int64 == 0)
            weight /= window_at(args.axes[axis].pool, item).denominator;
        return window_holds(args.axes[axis].pool, item, place[axis]);
    }
#endif
    return true;
}

number4 read_source(int offset)
{
    if (LANES == 1 || READS_LANES != 0)
        return load_lanes(args.from, offset, DTYPE);
    number4 values;
    [[unroll]] for (int i = 0; i < 4; i++) values[i] =
        load(args.from, offset + i * args.channel_stride, DTYPE);
    return values;
}

/* The first of equal maxima wins, and the last NaN. */
void combine(inout partial own, partial other)
{
    if (KIND != BOX_MAX_POOL) {
        own.value += other.value;
        return;
    }
    [[unroll]] for (int i = 0; i < LANES; i++)
    {
        number a = other.value[i], b = own.value[i];
        bool is_earlier = other.position[i] < own.position[i];
        bool wins = a != a ? b == b || !is_earlier : is_above(a, b) || a == b && is_earlier;
        own.value[i] = wins ? a : b;
        own.position[i] = wins ? other.position[i] : own.position[i];
    }
}

/* The gradients of those channels of a window whose maxima lay at the thread's place. */
number4 won_gradients(number4 gradients, int window)
{
    int windows = args.axes[0].from_size * args.axes[1].from_size * args.axes[2].from_size;
    uint first = result + (image * windows + window - pixel) * args.channels.size;
    address at = element_at(args.positions, int(first), 4 * LANES);
    uvec4 winners = LANES == 4 ? Bits4x32(at).value : uvec4(Bits32(at).value);
    return mix(number4(0), gradients, equal(winners, uvec4(own_position)));
}

int position_of(ivec3 item)
{
    return (item.z * args.axes[1].from_size + item.y) * args.axes[0].from_size + item.x;
}

partial take_tap(ivec3 item, number weight)
{
    number4 values =
        read_source(from_start + item.x * args.axes[0].from_stride +
                    item.y * args.axes[1].from_stride + item.z * args.axes[2].from_stride);
    if (KIND == BOX_MAX_POOL_BACKWARD)
        values = won_gradients(values, position_of(item));
    return partial(values * weight, ivec4(position_of(item)));
}

/* A tap outside the image adds 0 to the first pixel. */
void spread_tap(ivec3 k, ivec3 item, number weight, bool is_inside)
{
    int tap = (k.z * box[1].count + k.y) * box[0].count + k.x;
    number4 values = load_lanes(args.from, int(result * LANES), DTYPE) * weight;
    store_lanes(args.to, int((tap * args.count + result) * LANES), DTYPE,
                is_inside ? values : number4(0));
    if (result == pixel * args.channels.size)
        store_bits(args.positions, int(tap * divide(args.count, args.channels) + pixel), 8,
                   is_inside ? image * position_of(ivec3(0, 0, args.axes[2].from_size)) +
                                   position_of(item)
                             : 0);
}

void take_box(inout partial total, uint member)
{
    ivec3 first = ivec3(0), step = ivec3(1), k, item;
    [[unroll]] for (uint axis = 0; axis < BOX_AXES; axis++)
    {
        box[axis] = axis < AXES ? taps_along(axis) : taps(0, 1, 1);
        if (HAS_TEAMS != 0 && axis < AXES) {
            step[axis] = 1 << args.axes[axis].team_shift;
            first[axis] = int(member) & (step[axis] - 1);
            member >>= args.axes[axis].team_shift;
        }
    }
    number4 weight;
    for (k.z = first.z; k.z < box[2].count; k.z += step.z) {
        bool has_plane = find_tap(2, k.z, item.z, weight.z);
        for (k.y = first.y; k.y < box[1].count; k.y += step.y) {
            bool has_row = find_tap(1, k.y, item.y, weight.y) && has_plane;
            for (k.x = first.x; k.x < box[0].count; k.x += step.x) {
                bool has_item = find_tap(0, k.x, item.x, weight.x) && has_row;
                if (KIND == BOX_GRID_SPREAD)
                    spread_tap(k, item, weight.z * weight.y * weight.x, has_item);
                else if (has_item)
                    combine(total, take_tap(item, weight.z * weight.y * weight.x));
            }
        }
    }
}

void locate_result()
{
    pixel = result;
    uint channel = take_coordinate(pixel, args.channels) * LANES, area = 1;
    image = pixel;
    [[unroll]] for (uint axis = 0; axis < BOX_AXES; axis++)
    {
        place[axis] = axis < AXES ? int(take_coordinate(image, args.axes[axis].to_size)) : 0;
        area *= args.axes[axis].to_size.size;
    }
    own_position = int(pixel - image * area);
    from_start = int(image) * args.image_stride + int(channel) * args.channel_stride;
}

shared partial parts[HAS_TEAMS != 0 ? GROUP_SIZE : 1];

/* The team's first member gets the total. */
void combine_team(inout partial total, uint member)
{
    for (uint half_size = args.team_size / 2; half_size > 0; half_size /= 2) {
        if (member >= half_size && member < 2 * half_size)
            parts[local_index()] = total;
        barrier();
        if (member < half_size)
            combine(total, parts[local_index() + (half_size << args.member_shift)]);
    }
}

void store_result(partial total)
{
    bool averages = KIND == BOX_AVG_POOL || KIND == BOX_AVG_POOL_BACKWARD;
    if (averages && args.divisor_override.int64 != 0)
        total.value /= value_of(args.divisor_override);
    else if (KIND == BOX_AVG_POOL)
        total.value /= number(box[0].denominator) * box[1].denominator * box[2].denominator;
    store_lanes(args.to, int(result * LANES), DTYPE, total.value);
    if (KIND != BOX_MAX_POOL || args.positions == 0)
        return;
    address at = element_at(args.positions, int(result), 4 * LANES);
    if (LANES == 4)
        Bits4x32(at).value = uvec4(total.position);
    else
        Bits32(at).value = uint(total.position.x);
}

void run()
{
    uint member = 0;
    result = thread_index();
    if (HAS_TEAMS != 0) {
        uint slots = GROUP_SIZE / args.team_size;
        member = local_index() >> args.member_shift & (args.team_size - 1);
        result = group_index() * slots + (local_index() >> args.slot_shift & (slots - 1));
    }
    partial total = partial(number4(KIND == BOX_MAX_POOL ? LOWEST : 0), ivec4(0x7fffffff));
    if (result < args.count) {
        locate_result();
        take_box(total, member);
    }
    if (HAS_TEAMS != 0)
        combine_team(total, member);
    if (result < args.count && member == 0 && KIND != BOX_GRID_SPREAD)
        store_result(total);
}
