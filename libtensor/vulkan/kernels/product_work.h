/* A product in the form that its shaders take. product_launch.c and conv.c describe one,
 * product_method.c chooses how to compute it, and product_work.c launches that. */
#ifndef LIBTENSOR_VULKAN_KERNELS_PRODUCT_WORK_H
#define LIBTENSOR_VULKAN_KERNELS_PRODUCT_WORK_H

#include "libtensor/vulkan/launch.h"
#include "libtensor/vulkan/shaders/product_args.h"

enum {
    FEW_ROWS = 8,
    SHALLOW_DEPTH = 16
};

typedef struct product_work {
    product_args args; /* less all that follows from the rest, or from the method */
    uint32_t form;
    bool is_depthwise;
    int phase_count;
    wk_dtype dtypes[PRODUCT_OPERANDS];
} product_work;

/* Any operand but C may be NULL. */
void set_product_operands(const gpu *device, product_work *work, const wk_tensor *const *operands);

void set_product_clamp(product_work *work, bool clamps, double lowest, double highest);

/* It has rows, columns and items. */
void launch_product_work(gpu *device, product_work *work);

typedef struct product_method {
    const shader *shader;
    int group_size;
    block_shape tile, part; /* with no tile columns, a thread takes one quad of results */
    int64_t splits;
} product_method;

/* The rows and the depth are the most of any phase. */
typedef struct product_size {
    int64_t items, rows, columns, depth;
} product_size;

/* It depends on sizes, dtypes and traits alone, so a product gives the same bits every time. */
product_method choose_product_method(const gpu_traits *traits, const product_work *work,
                                     product_size size);

#endif
