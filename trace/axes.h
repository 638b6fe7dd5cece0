/* The dynamic axes of a trace's inputs. */
#ifndef TRACE_AXES_H
#define TRACE_AXES_H

#include <wick/base.h>

enum {
    MAX_AXES = 64,
    FIXED_AXIS = -1,
    MOST_COMBINATIONS = 1 << 16 /* of the sizes of axes that a model reads as plain integers */
};

typedef struct dynamic_axis {
    const char *name;
    int64_t example, multiple;
    bool has_range;
    int64_t low, high; /* both are multiples */
} dynamic_axis;

typedef struct axis_set {
    dynamic_axis items[MAX_AXES];
    int count;
    int (*of_input)[WK_MAX_DIMS]; /* for each dimension of each input: its axis, or FIXED_AXIS */
} axis_set;

static inline int64_t size_count(const dynamic_axis *axis)
{
    return (axis->high - axis->low) / axis->multiple + 1;
}

/* For the axes whose bits are set. It is infinite if one has no range. */
static inline double combination_count(const axis_set *axes, uint64_t chosen)
{
    double count = 1;
    for (int i = 0; i < axes->count; i++) {
        if (chosen >> i & 1)
            count *=
                axes->items[i].has_range ? (double)size_count(&axes->items[i]) : __builtin_inf();
    }
    return count;
}

#endif
