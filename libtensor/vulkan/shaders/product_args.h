/* A batch of products C = A B. A convolution is one too, whose A is never stored: a pixel and a tap
 * of the window, one of them a row and the other a place in the depth, meet at an element of x. */
#ifndef LIBTENSOR_VULKAN_SHADERS_PRODUCT_ARGS_H
#define LIBTENSOR_VULKAN_SHADERS_PRODUCT_ARGS_H

#include "args.h"

ENUMERATOR(PRODUCT_C, 0);
ENUMERATOR(PRODUCT_A, 1);
ENUMERATOR(PRODUCT_B, 2);
ENUMERATOR(PRODUCT_BIAS, 3);
ENUMERATOR(PRODUCT_RESIDUAL, 4);
ENUMERATOR(PRODUCT_OPERANDS, 5);

/* The forms. From the innermost, a pixel has the digits (x, y, z, image), and a tap has
 * (channel, x, y, z). A plain row, column or depth is its own first digit. */
ENUMERATOR(PLAIN_PRODUCT, 0);
ENUMERATOR(WITH_ROW_SUMS, 1);
ENUMERATOR(ROWS_ARE_PIXELS, 2);
ENUMERATOR(ROWS_ARE_TAPS, 3);

/* How A or B is read, as bits. With neither, single elements are read along the depth. */
ENUMERATOR(READ_WIDE, 1);        /* four neighbours at once */
ENUMERATOR(READ_ALONG_OUTER, 2); /* which are rows of A or columns of B */

ENUMERATOR(PHASE_LIMIT, 9);

/* A kernel with no tile in shared memory has this many threads for each quad of this many columns.
 */
ENUMERATOR(STRIP_LANES, 32);
ENUMERATOR(STRIP_COLUMNS, 32);

/* Strides count elements, and are 0 for a size of 1. */
STRUCT(product_operand)
{
    int32_t outer[4];         /* for the digits of a row, or for B, of a column */
    int32_t inner[4];         /* for those of the depth, or for C and its addends, of a column */
    int32_t group;            /* in a depthwise convolution, whose columns run through all groups */
    uint32_t is_wide;         /* C or an addend lies in aligned quads */
    uint32_t is_outer_denser; /* than the depth of A or B is */
};

/* The pixels of a transposed convolution that meet the same taps. All else has one phase. */
STRUCT(product_phase)
{
    uint32_t rows, depth;
    uint32_t span; /* the depth of a split, which is a multiple of any tile's */
    divisor row_sizes[3], depth_sizes[3];
    int32_t origin[3]; /* where the first tap of the first pixel lies in x */
    int32_t starts[PRODUCT_OPERANDS];
};

/* An item is a phase of a matrix of the batch. Its depth is cut into `splits` parts. If there are
 * several, their sums go to `partials` as [splits, items, rows, quads, 4]. */
STRUCT(product_args)
{
    walk batch;
    address row_sums, partials;
    host_number lowest, highest;
    uint64_t split_bytes;
    uint32_t clamps, columns, splits;
    divisor phase_count, items, rows, quads; /* the most rows of a phase; row sums add a quad */
    divisor across, down;                    /* an item's tiles */
    divisor group_columns;
    product_operand operands[PRODUCT_OPERANDS];
    int32_t limits[3], row_steps[3], depth_steps[3]; /* in x, along each axis */
    product_phase phases[PHASE_LIMIT];
};

#endif
