/* One matrix product of any layouts, by whichever method suits them. */
#ifndef LIBTENSOR_CPU_VECTOR_PRODUCT_H
#define LIBTENSOR_CPU_VECTOR_PRODUCT_H

#include "libtensor/cpu/vector/gemm.h"

#define plan_product PER_VARIANT(plan_product)
#define run_product PER_VARIANT(run_product)
#define product_slab_count PER_VARIANT(product_slab_count)
#define run_product_in_slabs PER_VARIANT(run_product_in_slabs)
#define is_small_product PER_VARIANT(is_small_product)
#define run_small_products PER_VARIANT(run_small_products)

typedef enum product_method {
    PRODUCT_PACKED,      /* the register tile, over a packed b */
    PRODUCT_IN_PLACE,    /* the register tile, over b as it is */
    PRODUCT_COLUMN,      /* the same for the transposed product, since b is one column */
    PRODUCT_FEW_ROWS,    /* dot products, since packing b would take longer than using it */
    PRODUCT_FEW_COLUMNS, /* dot products, since b's rows would leave most of a vector empty */
    PRODUCT_BLAS,
} product_method;

typedef struct product {
    strided_matrix a, b;
    product_method method;
    int64_t packed_count; /* the reals that gemm_pack makes of b, or 0 if it is not packed */
    wk_dtype c_dtype;     /* these two are the caller's to set, for halves: see gemm_problem */
    real *room;
} product;

/* It looks at the layouts and dtypes alone. */
product plan_product(strided_matrix a, strided_matrix b);

/* Stores the product in the dense matrix `c`, adding `bias`, or NULL, to each row. It uses as many
 * threads as pay. A `c` of halves that has a bias has more than one column. */
void run_product(const product *p, const real *packed, const real *bias, void *c);

/* The same for a b that serves once, as a whole batch does in a weight's gradient. If it needs
 * packing, that is done some rows at a time, in `slab`, which has product_slab_count reals. */
void run_product_in_slabs(const product *p, real *slab, void *c);
int64_t product_slab_count(const product *p);

/* The room that each of those threads needs. */
static inline int64_t product_room_count(const product *p)
{
    return p->method == PRODUCT_COLUMN ? gemm_room_count(1, p->a.rows, p->a.columns)
                                       : gemm_room_count(p->a.rows, p->b.columns, p->a.columns);
}

/* Whether setting up any of those methods would be most of the work. */
bool is_small_product(strided_matrix a, strided_matrix b);

/* `count` such products, whose operands lie these steps apart, into dense matrices that follow each
 * other. It uses the calling thread, and no scratch memory. */
void run_small_products(strided_matrix a, int64_t a_step, strided_matrix b, int64_t b_step, real *c,
                        int64_t count);

#endif
