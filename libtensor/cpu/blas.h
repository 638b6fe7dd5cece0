/* OpenBLAS, which serves float64 products. Its float32 ones are no faster than the register tile.
 */
#ifndef LIBTENSOR_CPU_BLAS_H
#define LIBTENSOR_CPU_BLAS_H

#include <stdbool.h>
#include <stdint.h>

/* Element [i][j] is data[i * row_stride + j * column_stride]. */
typedef struct blas_matrix {
    const double *data;
    int64_t rows, columns, row_stride, column_stride;
} blas_matrix;

/* Whether OpenBLAS can multiply these layouts, and it pays. It is false in a build without it, when
 * the library that got loaded is not the OpenMP one, and while this_thread.blas_forbidden is set.
 */
bool blas_suits(blas_matrix a, blas_matrix b);

/* Stores the product in the dense matrix `c`, adding `bias`, or NULL, to each row. */
void blas_multiply(double *c, blas_matrix a, blas_matrix b, const double *bias);

#endif
