/* Matrix products, for the kernels that are made of them. */
#ifndef LIBTENSOR_VULKAN_KERNELS_PRODUCT_LAUNCH_H
#define LIBTENSOR_VULKAN_KERNELS_PRODUCT_LAUNCH_H

#include "libtensor/vulkan/launch.h"

/* c = clamp(a b + bias + residual), for c [..., rows, columns], a [..., rows, depth] and
 * b [..., depth, columns]. All have any strides, and the others broadcast to c. They are all
 * integers, all float64, or any mixture of float32 and halves, which is summed in float32. */
typedef struct gpu_product {
    const wk_tensor *c, *a, *b;
    const wk_tensor *bias, *residual; /* each may be NULL, and the residual may be c itself */
    bool clamps;
    double lowest, highest;

    /* Optional, for one floating matrix a: a dense [rows] of c's dtype, for the sum of each of a's
     * rows. */
    const wk_tensor *row_sums;
} gpu_product;

/* One launch, or two where the results are few and the depth is long. */
void launch_product(gpu *device, const gpu_product *product);

/* The same `row_sums`, where no product is wanted. */
void launch_row_sums(gpu *device, const wk_tensor *sums, const wk_tensor *a);

/* Whether this build has a shader for cooperative matrices of that shape. */
bool can_multiply_with(block_shape matrix, int subgroup_size);

/* A matrix that starts `offset` elements after the first of `x`. It is no handle. */
static inline wk_tensor matrix_in(const wk_tensor *x, int64_t offset, int64_t rows, int64_t columns,
                                  int64_t row_stride, int64_t column_stride)
{
    return (wk_tensor){.data = (char *)x->data + offset * element_size(x),
                       .dtype = x->dtype,
                       .rank = 2,
                       .numel = rows * columns,
                       .contiguous = column_stride == 1 && row_stride == columns,
                       .device = x->device,
                       .sizes = {rows, columns},
                       .strides = {row_stride, column_stride}};
}

/* `x` with its last two dimensions swapped. It is no handle. */
static inline wk_tensor transposed_view(const wk_tensor *x)
{
    wk_tensor view = *x;
    for (int last = x->rank - 1, i = 0; i < 2; i++) {
        view.sizes[last - i] = x->sizes[last - 1 + i];
        view.strides[last - i] = x->strides[last - 1 + i];
    }
    view.contiguous = false;
    return view;
}

#endif
