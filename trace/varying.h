/* Numbers that a model computes on the host from sizes that it read as plain integers.
 *
 * C can do anything with an integer, and no trace sees it. It sees only where the result comes
 * back: as an attribute of an op, or in a new tensor. ranges.c finds such places by comparing
 * traces at other sizes. A place is known by counting, as the third call of reshape or the fifth
 * tensor from outside. In later traces its number is a dynamic value, so all that follows from it
 * is too. */
#ifndef TRACE_VARYING_H
#define TRACE_VARYING_H

#include "trace/trace_graph.h"

enum {
    NO_ORDINAL = -1 /* of a node that has become another op */
};

typedef struct varying_place {
    const op_def *op; /* NULL for a tensor from outside */
    int ordinal;      /* among that op's calls, or those tensors */
    size_t offset;    /* of the extent or real among the attributes */
    size_t moment;    /* how many nodes came before */
    bool may_be_negative;
} varying_place;

typedef struct varying_places {
    varying_place *items;
    size_t count, capacity;
    uint64_t axes; /* that the numbers follow */
    map by_key;    /* to one more than their indices */
} varying_places;

/* NULL if the place is not among them. */
varying_place *find_place(const varying_places *places, const varying_place *wanted);

/* Adds a place, and forgets those after it, whose counting it may upset. */
bool add_place(varying_places *places, varying_place added);

/* How two traces of one model differ. */
typedef struct trace_difference {
    varying_place places[MOST_ATTR_EXTENTS]; /* of the numbers that differ in the first such node */
    int place_count;
    size_causes causes;  /* of the formulas among those */
    const char *problem; /* if anything else differs first: what, in the current scope */
} trace_difference;

/* Whether two pruned traces are the same but for the numbers at their varying places. If not, it
 * says how they differ. `where` names the second, as in "at time=7". */
bool traces_agree(wk_trace *a, wk_trace *b, const char *where, trace_difference *difference);

#endif
