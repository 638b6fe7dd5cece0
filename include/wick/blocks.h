/* Linear layers whose weights are stored in a few bits, with a scale for each block of them. */
#ifndef WICK_BLOCKS_H
#define WICK_BLOCKS_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_block_linear_opts {
    size_t struct_size;
    int bits; /* 4; or 2 or 8 */

    /* NULL: half of 2^bits. Otherwise one for each block: floating, with the shape of the scales,
     * or uint8 [out, bytes] and packed as the levels are. */
    wk_tensor *zero_points;

    /* false. If true, the input may be rounded to 8 bits in the same blocks, which is about twice
     * as fast. One that records a gradient never is. */
    bool rounds_input;
} wk_block_linear_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_block_linear_opts_init(wk_block_linear_opts *opts, size_t size);

/* wk_linear of floating x [..., in] with the weight (level - zero point) * scale, in the layout of
 * ONNX Runtime's MatMulNBits. `levels` is uint8 [out, blocks, bytes], and a byte has its first
 * level in its lowest bits. `scales` is floating [out, blocks]. The last block may reach past `in`.
 *
 * The weight stays packed, in backward too, if it has 4 or 8 bits in blocks of 16, 32, 64 and so
 * on, x is no float64, and x alone needs a gradient. */
wk_tensor *wk_block_linear(wk_tensor *x, wk_tensor *levels, wk_tensor *scales,
                           const wk_block_linear_opts *opts);

WK_END_API

#endif
