#include "libtensor/ops/copy.h"
#include "onnx_export/symbolic.h"

static void write_convert(export_call *call)
{
    onnx_value *x = call->inputs[0];
    call->outputs[0] = onnx_cast(call, x, x->dtype, call->expected[0]->dtype);
}

static void write_copy(export_call *call)
{
    const onnx_value *target = call->inputs[0];
    onnx_value *source = call->inputs[1];
    onnx_value *converted = onnx_cast(call, source, source->dtype, target->dtype);
    call->outputs[0] = extents_same(source->shape, target->shape)
                           ? converted
                           : onnx_expand(call, converted, target->dtype, target->shape);
}

const symbolic copy_symbolics[] = {
    {&convert_op, 7, .write = write_convert},
    {&contiguous_op, 7, .write = write_convert},
    {&copy_op, 7, .write = write_copy},
    {0},
};
