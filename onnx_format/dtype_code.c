#include "onnx_format/onnx_graph.h"

static const int codes[DTYPE_COUNT] = {
    [WK_FLOAT32] = 1, [WK_UINT8] = 2,   [WK_INT8] = 3,      [WK_UINT16] = 4,   [WK_INT16] = 5,
    [WK_INT32] = 6,   [WK_INT64] = 7,   [WK_BOOL] = 9,      [WK_FLOAT16] = 10, [WK_FLOAT64] = 11,
    [WK_UINT32] = 12, [WK_UINT64] = 13, [WK_BFLOAT16] = 16,
};

int onnx_dtype_code(wk_dtype dtype)
{
    return codes[dtype];
}

wk_dtype dtype_of_onnx_code(int64_t code)
{
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
        if (codes[dtype] == code)
            return (wk_dtype)dtype;
    }
    return WK_INFER_DTYPE;
}
