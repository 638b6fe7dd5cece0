/* The loops on integers and bools that each instruction set has among its dense_loops. */
#ifndef LIBTENSOR_CPU_INTEGER_LOOPS_H
#define LIBTENSOR_CPU_INTEGER_LOOPS_H

#include "libtensor/cpu/reduce_loop.h"

enum {
    INTEGER_BLOCK = 32 /* elements, so that a comparison gives whole vectors of bytes */
};

typedef enum integer_operation {
    INTEGER_ADD,
    INTEGER_SUB,
    INTEGER_MUL,
    INTEGER_NEG,
    INTEGER_ABS,
    INTEGER_RELU,
    INTEGER_LARGER,
    INTEGER_SMALLER,
    INTEGER_CLAMP,
    INTEGER_AND,
    INTEGER_OR,
    INTEGER_XOR,
    INTEGER_NOT,
    INTEGER_LEFT_SHIFT,
    INTEGER_RIGHT_SHIFT,
    INTEGER_EQUAL,
    INTEGER_LESS,
    INTEGER_WHERE
} integer_operation;

typedef struct integer_step {
    integer_operation operation;
    wk_dtype dtype;
    bool negates;        /* the verdict of a comparison */
    bool has_one_amount; /* a shift's second input is the same throughout */
} integer_step;

/* Computes the whole blocks among `count` elements, in their own width. It takes three inputs, of
 * which it may use fewer. */
typedef void integer_blocks(const integer_step *step, void *output, const void *const *inputs,
                            int64_t count);

typedef enum integer_fold_kind {
    INTEGER_SUM,
    INTEGER_PRODUCT,
    INTEGER_LARGEST /* as signed integers of the terms' width */
} integer_fold_kind;

/* A reducer's `fold`, after each term is combined with `flip` by exclusive or. */
typedef void integer_fold(accumulator *totals, const term_block *block, integer_fold_kind kind,
                          int64_t flip);

#endif
