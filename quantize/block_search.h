/* Rounding the rows of a matrix to 4 bits, with a scale and a zero point for each block. */
#ifndef QUANTIZE_BLOCK_SEARCH_H
#define QUANTIZE_BLOCK_SEARCH_H

#include <stdbool.h>
#include <stdint.h>

enum {
    SMALLEST_BLOCK = 16,
    LARGEST_BLOCK = 256
};

typedef struct block_job {
    const float *weights; /* finite, and of a whole number of blocks */
    int block_size;
    bool has_half_scales; /* each scale must be a float16 */
    bool is_symmetric;    /* each zero point must be 8, and a scale may be negative */

    /* The results: a level for each weight, and the rest for each block. */
    uint8_t *levels, *zero_points;
    float *scales;
    float *errors; /* the norm of what was lost */
} block_job;

void search_blocks(block_job *job, int64_t block_count);

#endif
