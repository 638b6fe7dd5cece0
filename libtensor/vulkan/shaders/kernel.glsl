/* What every shader starts with. One looks like this, and is built once for each variant that it
 * lists, with `number` as that type:
 *
 *     #version 460
 *     #extension GL_GOOGLE_include_directive : require
 *     #pragma variants float32 float64 int64
 *     #include "kernel.glsl"
 *     #include "double_args.h"
 *
 *     ARGS(double_args);
 *     CONSTANT(0, DTYPE);
 *
 *     void run()
 *     {
 *         int i = int(thread_index());
 *         if (i < args.count)
 *             store(args.y, i, DTYPE, 2 * load(args.x, i, DTYPE));
 *     }
 *
 * Two rules hold for all. A thread makes fewer than 65,535 trips through all its loops together,
 * since one driver then ends them in silence. And no result depends on the order in which threads
 * run, so floats are never summed atomically. */
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_scalar_block_layout : require
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int32 : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_subgroup_extended_types_int64 : require
#extension GL_EXT_spirv_intrinsics : require
#extension GL_KHR_shader_subgroup_arithmetic : require
#extension GL_KHR_shader_subgroup_shuffle : require

#include "args.h"

// clang-format off
/* SignedZeroInfNanPreserve: without it, a driver may assume that there is no NaN. */
#if defined(FLOAT64)
spirv_execution_mode(capabilities = [4466], 4461, 64);
#define number double
#define number4 dvec4
#define NUMBER_DTYPE WK_FLOAT64
#elif defined(INT64)
#define number int64_t
#define number4 i64vec4
#define NUMBER_DTYPE WK_INT64
#else
spirv_execution_mode(capabilities = [4466], 4461, 32);
#define number float
#define number4 vec4
#define NUMBER_DTYPE WK_FLOAT32
#endif

layout(local_size_x_id = 0) in;
layout(constant_id = 1) const uint SUBGROUP_SIZE = 32; /* gl_SubgroupSize is at most this */
layout(push_constant, std430) uniform Header { launch_header header; };

#define GROUP_SIZE gl_WorkGroupSize.x
#define ARGS(type) layout(binding = 0, std430) uniform Args { type args; }
#define CONSTANT(index, name) layout(constant_id = 2 + index) const uint name = 1
#define UNROLLED(i, count) [[unroll]] for (uint i = 0; i < (count); i++)

layout(buffer_reference, scalar, buffer_reference_align = 4) buffer FaultFlag { uint value; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer FaultReport { fault_record value; };
    // clang-format on

#include "elements.glsl"

uint group_index()
{
    return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x;
}

/* Within its group, and within the launch. The last group can have threads past the count. */
#define local_index() gl_LocalInvocationID.x
#define thread_index() (group_index() * GROUP_SIZE + local_index())

/* Makes item `kind` of the launch's `faults` the error of a later call. The shader must still stay
 * in bounds. A write in place checks in a launch of its own, so that the next is left out whole. */
void report_fault(uint kind, int64_t first, int64_t second, int64_t third)
{
    if (atomicExchange(FaultFlag(header.fault_flag).value, 1u) == 0)
        FaultReport(header.fault_report).value = fault_record(
            header.fault_texts, header.origin, int64_t[](first, second, third), kind, 1u);
}

/* `count` is less than 2^31. */
uint divide(uint count, divisor by)
{
    uint high, low;
    umulExtended(count, by.multiplier, high, low);
    return (high + count) >> by.shift;
}

/* Takes the innermost coordinate off an index, and returns it. */
uint take_coordinate(inout uint index, divisor size)
{
    uint outer = divide(index, size), coordinate = index - outer * size.size;
    index = outer;
    return coordinate;
}

/* Defines `void name(uint index, out int offsets[count])`, which finds an element of a walk in each
 * of its first operands. A function would have to copy the walk. */
#define DEFINE_LOCATE(name, walk, count)                                                       \
    void name(uint index, out int offsets[count])                                              \
    {                                                                                          \
        [[unroll]] for (uint k = 0; k < count; k++) offsets[k] = 0;                            \
        for (uint d = 0; d < walk.rank; d++) {                                                 \
            int at = int(take_coordinate(index, walk.sizes[d]));                               \
            [[unroll]] for (uint k = 0; k < count; k++) offsets[k] += at * walk.strides[d][k]; \
        }                                                                                      \
    }

number value_of(host_number forms)
{
#if defined(FLOAT64)
    return uint64BitsToDouble(forms.float64_bits);
#elif defined(INT64)
    return forms.int64;
#else
    return forms.float32;
#endif
}

void run();

void main()
{
    if (group_index() >= header.group_count)
        return;
    if (header.guard == RUNS_ALWAYS ||
        (FaultFlag(header.fault_flag).value != 0) == (header.guard == RUNS_AFTER_FAULT))
        run();
}
