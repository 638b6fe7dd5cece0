#include "io/safetensors.h"

#include "libtensor/base/scope.h"

const char *const safetensors_dtype_names[DTYPE_COUNT] = {
    [WK_BOOL] = "BOOL",   [WK_UINT8] = "U8",    [WK_INT8] = "I8",       [WK_UINT16] = "U16",
    [WK_INT16] = "I16",   [WK_UINT32] = "U32",  [WK_INT32] = "I32",     [WK_UINT64] = "U64",
    [WK_INT64] = "I64",   [WK_FLOAT16] = "F16", [WK_BFLOAT16] = "BF16", [WK_FLOAT32] = "F32",
    [WK_FLOAT64] = "F64",
};

static void release_json(void *self)
{
    json_decref(*(json_t **)self);
}

json_t *scope_adopt_json(json_t *value)
{
    if (!value)
        return fail_null(WK_ERROR_MEMORY, "out of memory for a JSON header");
    json_t **owner = wk_handle_new(sizeof *owner, release_json);
    if (!owner) {
        json_decref(value);
        return NULL;
    }
    return *owner = value;
}
