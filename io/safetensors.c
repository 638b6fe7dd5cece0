#include "io/safetensors.h"

const char *const safetensors_dtype_names[DTYPE_COUNT] = {
    [WK_BOOL] = "BOOL",   [WK_UINT8] = "U8",    [WK_INT8] = "I8",       [WK_UINT16] = "U16",
    [WK_INT16] = "I16",   [WK_UINT32] = "U32",  [WK_INT32] = "I32",     [WK_UINT64] = "U64",
    [WK_INT64] = "I64",   [WK_FLOAT16] = "F16", [WK_BFLOAT16] = "BF16", [WK_FLOAT32] = "F32",
    [WK_FLOAT64] = "F64",
};
