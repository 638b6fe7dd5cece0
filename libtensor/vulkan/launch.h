/* What a kernel for Vulkan is, and all that it needs of the device. Such a kernel is a C function
 * in kernels/ that launches shaders from shaders/. docs/adding-an-op.md has an example.
 *
 * A kernel need not test for failure: after one, the rest of its launches are left out. It never
 * waits, and reads no element on the host, so that a plan can record it once. */
#ifndef LIBTENSOR_VULKAN_LAUNCH_H
#define LIBTENSOR_VULKAN_LAUNCH_H

#include "libtensor/dispatch/op.h"
#include "libtensor/vulkan/shaders/args.h"

typedef struct gpu gpu;

/* Every device has at least these. */
enum {
    GROUP_SIZE = 256,
    SHARED_BYTES = 32 << 10,
    ARGS_LIMIT = 2048, /* bytes */
    CONSTANT_LIMIT = 14
};

/* Of a product [rows, depth] by [depth, columns]. */
typedef struct block_shape {
    int rows, columns, depth;
} block_shape;

typedef struct gpu_traits {
    int subgroup_size; /* the largest: a shader's own is gl_SubgroupSize */
    bool has_float64;
    bool has_matrices;
    block_shape matrix; /* of those cooperative matrices, which sum float16 in float32 */
} gpu_traits;

const gpu_traits *traits_of(const gpu *device);

typedef struct gpu_kernel {
    const op_def *op;

    /* Inputs have any strides, and may be empty. Outputs have the layout that infer gave them. No
     * operand has or spans 2^31 elements, so a shader can count them in an int. */
    void (*run)(gpu *device, const op_call *call);

    /* Optional. Why the CPU must compute this call, as in "it has over 4 dimensions", or NULL. */
    const char *(*decline)(const gpu *device, const op_call *call);

    int variant;     /* for a `run` that serves several ops: see variant_of */
    bool moves_bits; /* it takes float64 tensors on a device that cannot compute with them */

    /* Instead of all that: why the CPU computes this op. */
    const char *no_kernel;
} gpu_kernel;

/* The row of an op, from the tables of kernels/tables.def, or NULL. */
const gpu_kernel *find_gpu_kernel(const op_def *op);

static inline int variant_of(const op_call *call)
{
    return find_gpu_kernel(call->op)->variant;
}

/* ---- Launching ---- */

typedef struct packed_spirv {
    const uint16_t *items;
    size_t count;
    bool uses_matrices;
} packed_spirv;

/* The build makes NAME_shader from shaders/NAME.comp, in the variants that the file lists. */
typedef struct shader {
    packed_spirv float32, float64, int64;
} shader;

/* The error for a shader's report_fault. The format takes up to three values, each as %lld. */
typedef struct fault_text {
    wk_status status;
    const char *format;
} fault_text;

typedef struct launch {
    const shader *shader;
    wk_dtype dtype; /* chooses the variant: float32 for halves, and where there is no better one */
    int group_size; /* 0 is GROUP_SIZE, which is also the most */

    /* The shader's CONSTANTs. Each set of values is compiled anew, so they hold no size. */
    uint32_t constants[CONSTANT_LIMIT];

    const void *args;
    size_t args_size;
    const fault_text *faults; /* a static list, which report_fault indexes */

    /* Where `args` holds what take_random_stream gave, as it is, so that a replay can renew it. */
    const void *random_state;
} launch;

#define ARGS(value) .args = &(value), .args_size = sizeof(value)

/* Queues that many work groups, or enough for that many threads. A count of 0 is fine. */
void launch_groups(gpu *device, int64_t count, const launch *work);
void launch_threads(gpu *device, int64_t count, const launch *work);

/* Runs another op's kernel as a part of this one. That op must not decline the call. */
void launch_op(gpu *device, const op_call *call);

/* copy_elements and fill_elements. */
void launch_copy(gpu *device, const wk_tensor *to, const wk_tensor *from);
void launch_fill(gpu *device, const wk_tensor *to, double value);

/* ---- Memory ---- */

/* That of the first element, or 0 for NULL. */
address address_of(const gpu *device, const wk_tensor *x);

/* Memory that lasts until the kernel returns. It is not zeroed, and starts at a multiple of 64. */
address take_scratch(gpu *device, size_t size);

/* A contiguous tensor in such memory. It is no handle: see dense_tensor_over. */
wk_tensor scratch_tensor(gpu *device, wk_dtype dtype, wk_dims shape);

/* `x` if it is contiguous and has that dtype, and else such a copy in scratch memory. */
wk_tensor contiguous_as(gpu *device, const wk_tensor *x, wk_dtype dtype);

/* The elements of an input that came from the host for this call, as a number does, or NULL. */
const void *host_view_of(const gpu *device, const wk_tensor *x);

/* ---- Arguments ---- */

/* A size of 0 is taken as 1. */
divisor divisor_of(int64_t size);

host_number host_number_of(double value);

/* Walks the shape of the first operand, in its order in memory, with dimensions merged where all
 * operands allow. The others broadcast to it. One that is NULL has the address 0. */
walk walk_over(const gpu *device, const wk_tensor *const *operands, int count);

#define WALK(device, ...)                                       \
    walk_over(device, WK_ARRAY(const wk_tensor *, __VA_ARGS__), \
              WK_LENGTH(const wk_tensor *, __VA_ARGS__))

static inline int64_t groups_for(int64_t count, int64_t per_group)
{
    return (count + per_group - 1) / per_group;
}

#endif
