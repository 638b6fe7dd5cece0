#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

/* A target of S labels has 2S + 1 states: a blank before, between and after them. */
#include "ctc_args.h"
#include "elementary.glsl"
#include "group.glsl"

ARGS(ctc_args);
CONSTANT(0, STAGE);
CONSTANT(1, DTYPE);

DEFINE_TEAM_REDUCTION(team_sum, int64_t, ADD)

shared number chances[2][MOST_CTC_STATES]; /* of the last frame and of this one */

uint sequence, offset, frames, states;

int64_t integer_at(address data, uint index)
{
    return load_integer(data, int(index), WK_INT64);
}

/* Lengths that are out of range are reported for their own sequences. */
uint find_offset()
{
    if (args.is_padded != 0)
        return sequence * (args.label_count / args.batch.size);
    int64_t sum = 0, most = args.label_count;
    for (uint n = local_index(); n < sequence; n += GROUP_SIZE)
        sum += clamp(integer_at(args.target_lengths, n), 0l, most);
    return uint(min(team_sum(sum, GROUP_SIZE), most));
}

bool check_length(int64_t count, uint limit, uint fault)
{
    if (uint64_t(count) > limit)
        report_fault(fault, count, sequence, limit);
    return uint64_t(count) <= limit;
}

bool check_labels(uint count)
{
    int64_t bad = 0;
    for (uint i = local_index(); i < count; i += GROUP_SIZE) {
        int64_t label = integer_at(args.labels, offset + i);
        if (uint64_t(label) >= args.classes.size) {
            report_fault(BAD_CTC_LABEL, label, sequence, args.classes.size);
            bad = 1;
        }
    }
    return team_sum(bad, GROUP_SIZE) == 0;
}

/* Whether the sequence is valid, and has frames enough. All threads of the group agree. */
bool read_sequence()
{
    offset = find_offset();
    int64_t given_frames = integer_at(args.input_lengths, sequence);
    int64_t labels = integer_at(args.target_lengths, sequence);
    uint room =
        args.is_padded != 0 ? args.label_count / args.batch.size : args.label_count - offset;
    if (!check_length(given_frames, args.frames, BAD_INPUT_LENGTH) ||
        !check_length(labels, room, BAD_TARGET_LENGTH) || !check_labels(uint(labels)))
        return false;
    if (args.is_padded == 0 && sequence == args.batch.size - 1 && labels != room)
        report_fault(BAD_TOTAL_LENGTH, offset + labels, args.label_count, 0);
    frames = uint(given_frames);
    states = 2 * uint(labels) + 1;
    return labels <= given_frames;
}

uint class_of(uint state)
{
    return state % 2 == 0 ? args.blank : uint(integer_at(args.labels, offset + state / 2));
}

number log_add(number a, number b, number c)
{
    number top = larger(larger(a, b), c);
    return top == -INFINITY ? top
                            : top + log_of(exp_of(a - top) + exp_of(b - top) + exp_of(c - top));
}

int path_at(bool is_reversed, uint frame, uint state)
{
    uint line = sequence + (is_reversed ? args.batch.size : 0);
    return int((line * args.frames + frame) * args.most_states + state);
}

/* The way back is the way forward through the reversed frames and states, which `t` and `s` count.
 */
void advance(bool is_reversed, uint t, uint s)
{
    uint frame = is_reversed ? frames - 1 - t : t, state = is_reversed ? states - 1 - s : s;
    uint own_class = class_of(state), last = t % 2;
    bool can_skip = s >= 2 && own_class != class_of(is_reversed ? state + 2 : state - 2);
    number reach = log_add(chances[last][s], s > 0 ? chances[last][s - 1] : -INFINITY,
                           can_skip ? chances[last][s - 2] : -INFINITY);
    int at = int(frame) * args.strides[0] + int(sequence) * args.strides[1] +
             int(own_class) * args.strides[2];
    number chance = chances[1 - last][s] = reach + load(args.x, at, DTYPE);
    if (STAGE == CTC_PATHS)
        store(args.paths, path_at(is_reversed, frame, state), NUMBER_DTYPE,
              is_reversed ? reach : chance);
}

number align(bool is_reversed)
{
    for (uint s = local_index(); s < states; s += GROUP_SIZE)
        chances[0][s] = s == 0 ? 0 : -INFINITY;
    barrier();
    for (uint t = 0; t < frames; t++) {
        for (uint s = local_index(); s < states; s += GROUP_SIZE)
            advance(is_reversed, t, s);
        barrier();
    }
    return log_add(chances[frames % 2][states - 1],
                   states > 1 ? chances[frames % 2][states - 2] : -INFINITY, -INFINITY);
}

void follow_paths()
{
    bool is_reversed = group_index() >= args.batch.size;
    sequence = group_index() % args.batch.size;
    number likelihood = read_sequence() ? align(is_reversed) : -INFINITY;
    if (local_index() != 0 || is_reversed)
        return;
    if (STAGE == CTC_LOSSES) {
        store(args.result, int(sequence), DTYPE, -likelihood);
        return;
    }
    store(args.likelihoods, int(sequence), NUMBER_DTYPE, likelihood);
    store_integer(args.offsets, int(sequence), WK_INT32, offset);
}

/* The gradient of a class at a frame is minus the share of the paths that go through it. */
number gradient_of(uint frame, uint own_class)
{
    number likelihood = load(args.likelihoods, int(sequence), NUMBER_DTYPE), sum = 0;
    if (likelihood == -INFINITY || frame >= integer_at(args.input_lengths, sequence))
        return 0;
    offset = uint(load_integer(args.offsets, int(sequence), WK_INT32));
    states = 2 * uint(integer_at(args.target_lengths, sequence)) + 1;
    number scale = load(args.grad, int(sequence), DTYPE);
    for (uint s = 0; s < states; s++) {
        if (class_of(s) == own_class)
            sum -= scale *
                   exp_of(load(args.paths, path_at(false, frame, s), NUMBER_DTYPE) +
                          load(args.paths, path_at(true, frame, s), NUMBER_DTYPE) - likelihood);
    }
    return sum;
}

void run()
{
    if (STAGE != CTC_GRADIENT) {
        follow_paths();
        return;
    }
    uint frame = thread_index(), own_class = take_coordinate(frame, args.classes);
    sequence = take_coordinate(frame, args.batch);
    if (frame < args.frames)
        store(args.result, int(thread_index()), DTYPE, gradient_of(frame, own_class));
}
