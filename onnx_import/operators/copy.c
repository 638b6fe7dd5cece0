#include "onnx_import/run/operator.h"

static void import_identity(import_call *call)
{
    call->outputs[0] = call->inputs[0];
}

static void import_cast_to_name(import_call *call)
{
    static const wk_dtype named[] = {WK_FLOAT32, WK_FLOAT64, WK_FLOAT16, WK_BOOL,
                                     WK_UINT8,   WK_INT8,    WK_UINT16,  WK_INT16,
                                     WK_UINT32,  WK_INT32,   WK_UINT64,  WK_INT64};
    int choice = choice_attribute(call, "to",
                                  CHOICES("FLOAT", "DOUBLE", "FLOAT16", "BOOL", "UINT8", "INT8",
                                          "UINT16", "INT16", "UINT32", "INT32", "UINT64", "INT64"));
    if (require_attribute(call, "to"))
        call->outputs[0] = wk_to(call->inputs[0], named_result_dtype(call, named[choice]));
}

/* `saturate` and `round_mode` concern only the 8-bit floating types, which wick lacks. */
static void import_cast(import_call *call)
{
    if (require_attribute(call, "to"))
        call->outputs[0] = wk_to(call->inputs[0],
                                 named_result_dtype(call, dtype_attribute(call, "to", WK_FLOAT32)));
}

static void import_cast_like(import_call *call)
{
    call->outputs[0] = wk_type_as(call->inputs[0], call->inputs[1]);
}

/* No op shows the bits of a floating value, so those pass through the host. */
static wk_tensor *with_same_bits(wk_tensor *x, wk_dtype dtype)
{
    if (x->dtype == dtype || (!is_floating(x->dtype) && !is_floating(dtype)))
        return wk_to(x, dtype);
    int64_t count = wk_numel(x);
    void *bits = failed() ? NULL : scope_allocate((size_t)count + 1, wk_dtype_size(dtype));
    if (!bits || wk_to_array(x, bits, x->dtype, count) != WK_OK)
        return NULL;
    return unplaced(
        wk_from_array(bits, dtype, wk_shape(x), WK_OPTS(wk_tensor_opts, .device = x->device)));
}

static void import_bit_cast(import_call *call)
{
    wk_tensor *x = call->inputs[0];
    wk_dtype dtype = dtype_attribute(call, "to", x->dtype);
    if (wk_dtype_size(dtype) != wk_dtype_size(x->dtype))
        record_error(WK_ERROR_DTYPE, "%s and %s differ in width", wk_dtype_name(x->dtype),
                     wk_dtype_name(dtype));
    else if (require_attribute(call, "to"))
        call->outputs[0] = with_same_bits(x, dtype);
}

const onnx_operator copy_operators[] = {
    {"Identity", 1, import_identity, 1, .passes_on = INPUT(0), .containers = INPUT(0)},
    {"Cast", 1, import_cast_to_name, 1, .passes_on = INPUT(0)},
    {"Cast", 6, import_cast, 1, .passes_on = INPUT(0), .nibbles = INPUT(0)},
    {"CastLike", 15, import_cast_like, 2, .passes_on = INPUT(0), .nibbles = INPUT(0)},
    {"BitCast", 26, import_bit_cast, .required_inputs = 1},
    {0},
};
