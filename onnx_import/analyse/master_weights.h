/* The option `master_weights`. */
#ifndef ONNX_IMPORT_ANALYSE_MASTER_WEIGHTS_H
#define ONNX_IMPORT_ANALYSE_MASTER_WEIGHTS_H

#include "onnx_import/load/loader.h"

/* What a node that rounds a master stands for. */
typedef struct master_origin {
    import_value stored; /* the levels as the file has them, without their elements */
    wk_tensor *first_levels, *first_values; /* NULL unless they are int32 */
} master_origin;

/* Gives a master to each weight behind a DequantizeLinear. The values' roles must be known. */
bool add_masters(loader *self);

/* The integers that such a node gives for its inputs, unseen by any observer. */
wk_tensor *levels_to_write(const import_node *node, wk_tensor *const *inputs);

/* The constant of the file that a value is or stands for, or else the value. */
static inline const import_value *as_stored(const import_value *value)
{
    return value->producer && value->producer->origin ? &value->producer->origin->stored : value;
}

#endif
