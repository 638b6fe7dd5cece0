#version 460
#extension GL_GOOGLE_include_directive : require
#pragma variants float32 float64
#include "kernel.glsl"

#include "product.glsl"
#include "product_blocks.glsl"
#include "product_results.glsl"
#include "product_staging.glsl"

/* A group multiplies a tile, of which each thread keeps a part in its registers. */

const uint THREADS_DOWN = TILE_ROWS / PART_ROWS, THREADS_ACROSS = TILE_COLUMNS / PART_COLUMNS;
const uint PART_QUADS = PART_COLUMNS / 4;

/* Each place in the depth has a line of A's rows and B's columns. A gap after every fourth line
 * spreads the writes of blocks over the banks. */
const uint LINE = (TILE_ROWS + TILE_COLUMNS) / 4, GAP = 8 / DEPTH_QUADS;
shared number4 staged[DEPTH_QUADS * (4 * LINE + GAP)];

number4 sums[PART_ROWS * PART_QUADS];

/* The thread's first quad of rows and of columns. Its others lie a grid of threads further on, and
 * 32 neighbours make 4 by 8, so that they read few and adjacent quads. */
uvec2 own_quads()
{
    const uint run = min(THREADS_ACROSS, 8);
    uint rest = local_index() / run;
    return uvec2(rest % THREADS_DOWN, rest / THREADS_DOWN * run + local_index() % run);
}

uint staged_quad(uint operand, uint quad, uint depth_quad, uint k)
{
    return depth_quad * (4 * LINE + GAP) + k * LINE + (operand == A ? 0 : TILE_ROWS / 4) + quad;
}

void stage_block(block own, uint operand, uvec2 quads)
{
    number4 values[4];
    unpack_block(own, operand, values);
    UNROLLED (k, 4)
        staged[staged_quad(operand, quads.x, quads.y, k)] = values[k];
}

void multiply_line(uvec2 own, uint depth_quad, uint k)
{
    number4 columns[PART_QUADS];
    UNROLLED (j, PART_QUADS)
        columns[j] = staged[staged_quad(B, own.y + j * THREADS_ACROSS, depth_quad, k)];
    UNROLLED (i, PART_ROWS / 4) {
        number4 rows = staged[staged_quad(A, own.x + i * THREADS_DOWN, depth_quad, k)];
        UNROLLED (n, 4 * PART_QUADS) {
            uint at = 4 * PART_QUADS * i + n;
            sums[at] = fma(number4(rows[n / PART_QUADS]), columns[n % PART_QUADS], sums[at]);
        }
    }
}

void multiply_staged()
{
    uvec2 own = own_quads();
    for (uint depth_quad = 0; depth_quad < DEPTH_QUADS; depth_quad++) {
        UNROLLED (k, 4)
            multiply_line(own, depth_quad, k);
    }
}

/* The sums move up a row at a time. That keeps them in registers, and the code short. */
void finish_part(uvec2 corner)
{
    uvec2 first = corner + 4 * own_quads();
    ROLLED (i, PART_ROWS) {
        uint row = first.x + i / 4 * 4 * THREADS_DOWN + i % 4;
        UNROLLED (j, PART_QUADS)
            finish(row, first.y + 4 * j * THREADS_ACROSS, sums[j]);
        UNROLLED (n, (PART_ROWS - 1) * PART_QUADS)
            sums[n] = sums[n + PART_QUADS];
    }
}

void run()
{
    uvec2 corner = enter_tile();
    if (corner.x >= phase.rows)
        return;
    UNROLLED (n, PART_ROWS * PART_QUADS)
        sums[n] = number4(0);
    multiply_tile(corner);
    finish_part(corner);
}
