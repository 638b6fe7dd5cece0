#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64 int64
#include "kernel.glsl"

#include "index_args.h"

ARGS(index_sum_args);
CONSTANT(0, DTYPE);
CONSTANT(1, LANES);

#include "lanes.glsl"

DEFINE_LOCATE(locate, args.columns, 2)

const uint NO_KEY = ~0u;

uint column;
int at[2];

uint key_of(uint item)
{
    return item < args.count ? Bits32(element_at(args.entries, int(item), 8) + 4).value : NO_KEY;
}

int place_of_sum(uint term)
{
    return int((term * args.columns.count + column) * LANES);
}

number4 term_at(uint level, uint term)
{
    if (level > 0)
        return load_lanes(args.sums[level], place_of_sum(term), NUMBER_DTYPE);
    int offset = int(Bits32(element_at(args.entries, int(term), 8)).value);
    return load_lanes(args.columns.data[AT_VALUES], at[AT_VALUES] + offset, DTYPE);
}

/* Four loads are under way at once. */
void add_terms(inout number4 sum, uint level, uint first, uint end)
{
    for (; first + 4 <= end; first += 4) {
        number4 terms[4];
        [[unroll]] for (uint i = 0; i < 4; i++) terms[i] = term_at(level, first + i);
        [[unroll]] for (uint i = 0; i < 4; i++) sum += terms[i];
    }
    for (; first < end; first++)
        sum += term_at(level, first);
}

/* The first item after `first` that has another key. */
uint end_of_key(uint first, uint key)
{
    uint step = 1;
    for (; key_of(first + step) == key; step *= 2)
        first += step;
    for (step /= 2; step > 0; step /= 2)
        first += key_of(first + step) == key ? step : 0;
    return first + 1;
}

/* Each level gives the ends of the range, which no term of the next covers. */
void add_items(inout number4 sum, uint first, uint end)
{
    for (uint level = 0; first < end; level++) {
        uint whole_first = (first + SUMMED_TERMS - 1) / SUMMED_TERMS,
             whole_end = end / SUMMED_TERMS;
        bool is_last = level + 1 == args.level_count || whole_first >= whole_end;
        add_terms(sum, level, first, is_last ? end : whole_first * SUMMED_TERMS);
        if (is_last)
            return;
        add_terms(sum, level, whole_end * SUMMED_TERMS, end);
        first = whole_first;
        end = whole_end;
    }
}

void run()
{
    uint outer = thread_index();
    if (outer >= args.threads)
        return;
    uint inner = take_coordinate(outer, args.inner);
    uint term = args.terms_are_inner != 0 ? inner : outer, key = key_of(term * args.span);
    column = args.terms_are_inner != 0 ? outer : inner;
    bool has_work = args.level > 0 ? key_of((term + 1) * args.span - 1) == key
                                   : term == 0 || key_of(term - 1) != key;
    if (key == NO_KEY || !has_work)
        return;
    locate(column, at);
    if (args.level > 0) {
        number4 sum = number4(0);
        add_terms(sum, args.level - 1, term * SUMMED_TERMS, (term + 1) * SUMMED_TERMS);
        store_lanes(args.sums[args.level], place_of_sum(term), NUMBER_DTYPE, sum);
        return;
    }
    address table = args.columns.data[AT_TABLE];
    number4 sum = load_lanes(table, at[AT_TABLE] + int(key), DTYPE);
    add_items(sum, term, end_of_key(term, key));
    store_lanes(table, at[AT_TABLE] + int(key), DTYPE, sum);
}
