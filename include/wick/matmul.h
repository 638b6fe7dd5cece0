/* Matrix products. The operands of each have one dtype, which is not bool, and the result has it
 * too. Integers wrap around, and the half types are summed in float32. */
#ifndef WICK_MATMUL_H
#define WICK_MATMUL_H

#include <wick/tensor.h>

WK_BEGIN_API

/* x times the transpose of `weight`, plus `bias`. `x` is [..., in], `weight` is [out, in], and the
 * result is [..., out]; a `weight` of [in] gives [...]. `bias` is NULL, [out], or any other shape
 * that broadcasts to the result's. */
wk_tensor *wk_linear(wk_tensor *x, wk_tensor *weight, wk_tensor *bias);

/* The product of [..., n, k] and [..., k, m], which is [..., n, m]. The leading dimensions
 * broadcast. A vector counts as one row if it is `a` and as one column if it is `b`, and the result
 * lacks that dimension. An operand with no dimensions is an error. */
wk_tensor *wk_matmul(wk_tensor *a, wk_tensor *b);

/* The product of the matrices [n, k] and [k, m]. */
wk_tensor *wk_mm(wk_tensor *a, wk_tensor *b);

/* The products of the batches [batch, n, k] and [batch, k, m], which do not broadcast. */
wk_tensor *wk_bmm(wk_tensor *a, wk_tensor *b);

/* The product of a matrix [n, k] and a vector [k], which is [n]. */
wk_tensor *wk_mv(wk_tensor *matrix, wk_tensor *vector);

/* The inner product of two vectors of one length. The result has no dimensions. */
wk_tensor *wk_dot(wk_tensor *a, wk_tensor *b);

/* The outer product of the vectors [n] and [m], which is [n, m]. Unlike the other products, it
 * takes any two dtypes, and promotes them as wk_mul does. */
wk_tensor *wk_outer(wk_tensor *a, wk_tensor *b);

/* With integer operands, both factors are truncated to integers. */
typedef struct wk_addmm_opts {
    size_t struct_size;
    double beta;  /* 1: the factor of `x`. With 0, NaN and infinity in x are ignored */
    double alpha; /* 1: the factor of the product */
} wk_addmm_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_addmm_opts_init(wk_addmm_opts *opts, size_t size);

/* beta * x + alpha * wk_mm(a, b). `x` broadcasts to the product's shape. */
wk_tensor *wk_addmm(wk_tensor *x, wk_tensor *a, wk_tensor *b, const wk_addmm_opts *opts);

/* Sums of products in Einstein's notation, such as "bij,bjk->bik".
 *
 * Each operand's dimensions are labelled with letters, and "..." stands for any number of them,
 * which broadcast. A label's sizes agree across operands, or are 1. A label that is repeated in one
 * operand takes its diagonal. Labels that do not follow the "->" are summed over. With no arrow,
 * the result has the dimensions of "...", then the labels that occur once, from A to Z and a to z.
 * Spaces are ignored.
 *
 * Operands are multiplied from left to right, and no partial result may have more than WK_MAX_DIMS
 * dimensions. */
wk_tensor *wk_einsum(const char *equation, wk_tensors operands);

WK_END_API

#endif
