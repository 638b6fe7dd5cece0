/* Selecting items is gathering with an index that is broadcast, and writing them is scattering with
 * one. So all these ops are walks over the same three operands. */
#ifndef LIBTENSOR_CPU_INDEXED_H
#define LIBTENSOR_CPU_INDEXED_H

#include "libtensor/dispatch/op.h"

enum {
    INDEXED_VALUES, /* what is gathered into, or scattered from */
    INDEXED_TABLE,  /* the indexed tensor, held at index 0 */
    INDEXED_INDEX,
    INDEXED_OPERANDS
};

/* `x` in a shape whose dimensions from `first` on are its own. It repeats along the others. */
wk_tensor placed_in(const wk_tensor *x, wk_dims shape, int first);

/* Stores those operands, all of one shape. It returns the set of their dimensions that stand for
 * the indexed one. */
unsigned place_indexed_operands(const op_call *call, const wk_tensor *table,
                                const wk_tensor *values, wk_tensor *operands);

#endif
