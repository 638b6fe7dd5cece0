#version 460
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#pragma variants float32
#pragma use_vulkan_memory_model
#include "kernel.glsl"

#include "product.glsl"
#include "product_blocks.glsl"
#include "product_results.glsl"
#include "product_staging.glsl"

/* The tile for float16, with float32 sums. Each subgroup keeps a rectangle of it in cooperative
 * matrices. Its pipeline has full subgroups of exactly SUBGROUP_SIZE. */

const uint SUBGROUPS = GROUP_SIZE / SUBGROUP_SIZE;
const uint SUBGROUPS_ACROSS = SUBGROUPS > 8 ? 4 : 2, SUBGROUPS_DOWN = SUBGROUPS / SUBGROUPS_ACROSS;
const uint PARTS_DOWN = TILE_ROWS / SUBGROUPS_DOWN / PART_ROWS;
const uint PARTS_ACROSS = TILE_COLUMNS / SUBGROUPS_ACROSS / PART_COLUMNS;
const uint PART_SIZE = PART_ROWS * PART_COLUMNS;

#define MATRIX(type, rows, columns, use) coopmat<type, gl_ScopeSubgroup, rows, columns, use>
#define a_matrix MATRIX(float16_t, PART_ROWS, PART_DEPTH, gl_MatrixUseA)
#define b_matrix MATRIX(float16_t, PART_DEPTH, PART_COLUMNS, gl_MatrixUseB)
#define sum_matrix MATRIX(float, PART_ROWS, PART_COLUMNS, gl_MatrixUseAccumulator)
#define BY_ROWS gl_CooperativeMatrixLayoutRowMajor
#define BY_COLUMNS gl_CooperativeMatrixLayoutColumnMajor

/* A and then B, each in its order in memory. A gap of 16 bytes after each line keeps the lines
 * aligned, and spreads them over the banks. */
const uint GAP = 2;
shared f16vec4 staged[(TILE_ROWS + TILE_COLUMNS) * (DEPTH_QUADS + GAP)];
shared float results[SUBGROUPS * PART_SIZE];

sum_matrix sums[PARTS_DOWN * PARTS_ACROSS];

uint pitch_of(uint operand)
{
    return (is_read(operand, READ_ALONG_OUTER) ? width_of(operand) / 4 : DEPTH_QUADS) + GAP;
}

uint staged_quad(uint operand, uint outer, uint depth)
{
    uvec2 at = is_read(operand, READ_ALONG_OUTER) ? uvec2(depth, outer) : uvec2(outer, depth);
    return (operand == A ? 0 : TILE_ROWS * (DEPTH_QUADS + GAP)) + at.x * pitch_of(operand) +
           at.y / 4;
}

void stage_block(block own, uint operand, uvec2 quads)
{
    uint first = staged_quad(operand, 4 * quads.x, 4 * quads.y);
    UNROLLED (i, 4) {
        uvec4 line = own.lines[i];
        uvec2 pairs = is_read(operand, READ_WIDE) ? line.xy : line.xz | line.yw << 16;
        staged[first + i * pitch_of(operand)] =
            f16vec4(unpackFloat2x16(pairs.x), unpackFloat2x16(pairs.y));
    }
}

/* The row and column, within the tile, of one of the subgroup's parts. */
uvec2 part_corner(uint i, uint j)
{
    return uvec2((gl_SubgroupID / SUBGROUPS_ACROSS * PARTS_DOWN + i) * PART_ROWS,
                 (gl_SubgroupID % SUBGROUPS_ACROSS * PARTS_ACROSS + j) * PART_COLUMNS);
}

#define LOAD_MATRIX(matrix, operand, outer, depth, along_outer, along_depth)               \
    if (is_read(operand, READ_ALONG_OUTER))                                                \
        coopMatLoad(matrix, staged, staged_quad(operand, outer, depth), pitch_of(operand), \
                    along_outer);                                                          \
    else                                                                                   \
        coopMatLoad(matrix, staged, staged_quad(operand, outer, depth), pitch_of(operand), \
                    along_depth)

void multiply_staged()
{
    UNROLLED (k, TILE_DEPTH / PART_DEPTH) {
        a_matrix rows[PARTS_DOWN];
        UNROLLED (i, PARTS_DOWN) {
            LOAD_MATRIX(rows[i], A, part_corner(i, 0).x, k * PART_DEPTH, BY_COLUMNS, BY_ROWS);
        }
        UNROLLED (j, PARTS_ACROSS) {
            b_matrix columns;
            LOAD_MATRIX(columns, B, part_corner(0, j).y, k * PART_DEPTH, BY_ROWS, BY_COLUMNS);
            UNROLLED (i, PARTS_DOWN) {
                uint at = i * PARTS_ACROSS + j;
                sums[at] = coopMatMulAdd(rows[i], columns, sums[at]);
            }
        }
    }
}

/* A matrix does not tell which thread has which element, so it passes through shared memory. */
void finish_part(uvec2 corner, uint part)
{
    uint own = gl_SubgroupID * PART_SIZE;
    barrier();
    UNROLLED (n, PARTS_DOWN * PARTS_ACROSS) {
        if (n == part)
            coopMatStore(sums[n], results, own, PART_COLUMNS, BY_ROWS);
    }
    barrier();
    corner += part_corner(part / PARTS_ACROSS, part % PARTS_ACROSS);
    for (uint i = 4 * gl_SubgroupInvocationID; i < PART_SIZE; i += 4 * SUBGROUP_SIZE)
        finish(corner.x + i / PART_COLUMNS, corner.y + i % PART_COLUMNS,
               vec4(results[own + i], results[own + i + 1], results[own + i + 2],
                    results[own + i + 3]));
}

void run()
{
    uvec2 corner = enter_tile();
    if (corner.x >= phase.rows)
        return;
    UNROLLED (n, PARTS_DOWN * PARTS_ACROSS)
        sums[n] = sum_matrix(0);
    multiply_tile(corner);
    ROLLED (part, PARTS_DOWN * PARTS_ACROSS)
        finish_part(corner, part);
}
