#include "libtensor/vulkan/kernels/elementwise_launch.h"

extern const shader arithmetic_shader, math_shader, activation_shader, integer_arithmetic_shader;

static const shader *shader_for(int operation, wk_dtype dtype)
{
    if (!is_floating(dtype))
        return &integer_arithmetic_shader;
    if (operation & IN_ARITHMETIC)
        return &arithmetic_shader;
    return operation & IN_MATH ? &math_shader : &activation_shader;
}

void launch_operation(gpu *device, const op_call *call, operation_options options)
{
    const wk_tensor *operands[ELEMENTWISE_OPERANDS] = {call->outputs[0]};
    for (int i = 0; i < call->input_count; i++)
        operands[i + 1] = call->inputs[i];
    int operation = variant_of(call);
    wk_dtype dtype = call->inputs[0]->dtype;
    elementwise_args args = {0};
    launch work = {shader_for(operation, dtype), dtype,
                   .constants = {[OPERATION_CONSTANT] = (uint32_t)operation}, ARGS(args),
                   .faults = options.faults};
    int64_t threads =
        describe_operands(device, operands, call->input_count + 1, &args.operands, &work);
    for (int i = 0; i < options.parameter_count; i++)
        args.parameters[i] = host_number_of(options.parameters[i]);
    if (options.only_checks)
        args.operands.elements.data[0] = 0;
    launch_threads(device, threads, &work);
}

void run_operation(gpu *device, const op_call *call)
{
    int count = (int)(call->op->attrs_size / sizeof(double));
    launch_operation(device, call, (operation_options){call->attrs, .parameter_count = count});
}
