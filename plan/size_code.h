/* The dynamic attributes of a step, as a list of operations that needs no table of formulas. */
#ifndef PLAN_SIZE_CODE_H
#define PLAN_SIZE_CODE_H

#include "plan/program.h"

typedef enum size_operation_kind {
    SIZE_NUMBER,
    SIZE_DIMENSION, /* dimension `number` of `source` */
    SIZE_ELEMENT,   /* element `number` of `source` */
    SIZE_TRIP,      /* the place that the innermost scan is at */
    SIZE_COMBINED,  /* from the slots `a` and `b` */
    STORE_EXTENT,   /* slot `a`, at the offset `number` among the attributes */
    STORE_REAL,     /* the one element of `source`, likewise */
} size_operation_kind;

/* Operation i gives slot i. */
typedef struct size_operation {
    size_operation_kind kind;
    int a, b;
    int guess; /* for an element that has no value while the program is measured, or NO_GUESS */
    int64_t number;
    plan_value *source;
    extent (*combine)(extent, extent);
} size_operation;

typedef struct size_code {
    const size_operation *items;
    int count;
} size_code;

struct step_builder;
struct plan_runner;

/* Gives a step the code for its attributes' formulas, which it clears, and for `reals`. */
void compile_sizes(struct step_builder *builder, plan_step *step, const varying_attr *reals);

/* The code for a select_op of the item that a scan is at. */
size_code *trip_code(arena *memory);

/* Stores the present sizes in `attrs`, and returns whether any has changed. */
bool update_sizes(const struct plan_runner *runner, const size_code *code, void *attrs);

static inline bool reads_elements(const size_operation *operation)
{
    return operation->kind == SIZE_ELEMENT || operation->kind == STORE_REAL;
}

#endif
