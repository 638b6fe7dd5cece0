/* Where a thread of a recurrent layer's kernel is, and what it finds there. */
#include "recurrent_args.h"

ARGS(recurrent_args);

uint direction, sequence, unit;
direction_args way;
uint sequence_length;

void enter_sequence()
{
    way = args.directions[direction];
    int64_t given = args.steps;
    if (args.lengths != 0)
        given = load_integer(args.lengths, int(sequence) * args.length_stride, args.length_dtype);
    if (given < 0 || given > args.steps)
        report_fault(0, sequence, given, args.steps);
    sequence_length = uint(given);
}

uint time_of(const int step)
{
    return way.is_reversed != 0 ? args.steps - 1 - step : step;
}

bool is_running(const int step)
{
    return time_of(step) < sequence_length;
}

uint row_of(const int step)
{
    return time_of(step) * args.rows_between_steps + sequence * args.rows_between_sequences;
}

int place_in_y(const int step)
{
    return int(time_of(step)) * args.y_strides[0] + int(sequence) * args.y_strides[1] +
           int(direction * args.state + unit) * args.y_strides[2];
}

float load_unit(const address rows, const uint row, const uint width)
{
    return load(rows, int(row * width + unit), WK_FLOAT32);
}

void store_unit(const address rows, const uint row, const uint width, const float value)
{
    store(rows, int(row * width + unit), WK_FLOAT32, value);
}

/* A sequence with no steps has states of 0. */
float load_state(const address states, const uint width)
{
    return states != 0 && sequence_length > 0
               ? load_unit(states, direction * args.batch + sequence, width)
               : 0;
}

void store_state(const address states, const uint width, const float value)
{
    store_unit(states, direction * args.batch + sequence, width, value);
}
