/* Winograd's F(4, 3) in one dimension, for conv_winograd.c alone: four outputs of a window of three
 * from six products. With inputs d and weights g, the outputs are At ((G g) * (Bt d)). For a
 * gradient e of the outputs, that of the weights is Gt ((A e) * (Bt d)).
 *
 * The matrices come from the points 0, +-P, +-Q and infinity. These P and Q round several times
 * less than the usual 1 and 2, at the same cost. */
#ifndef LIBTENSOR_CPU_VECTOR_WINOGRAD_H
#define LIBTENSOR_CPU_VECTOR_WINOGRAD_H

#include "libtensor/cpu/vector/conv_problem.h"

enum {
    POINTS = 36,
    CHUNK = 64 /* input channels in one product */
};

/* A matrix for each point. */
typedef struct planes {
    real *data;
    int64_t row_stride, plane_stride;
} planes;

/* What to fetch from memory for a point of the chunk at `channel`: a quarter of one tap of the next
 * chunk's weights. It is NULL after the last. */
static inline const void *weights_ahead(const conv_problem *p, conv_panel panel, int64_t channel,
                                        int64_t point)
{
    int64_t next = channel + CHUNK < p->depth ? channel + CHUNK : 9 * p->depth;
    int64_t at = panel.offset + (point / 4 * p->depth + next + point % 4 * CHUNK / 4) * panel.width;
    return at < conv_layout_count(&p->layout) ? element_at(p->weights, at, p->weights_dtype) : NULL;
}

#define POINT_P 0.625
#define POINT_Q 1.5
#define P_SQUARED (POINT_P * POINT_P)
#define Q_SQUARED (POINT_Q * POINT_Q)

#define SCALE_0 (1 / (P_SQUARED * Q_SQUARED))
#define SCALE_P (1 / (2 * P_SQUARED * (P_SQUARED - Q_SQUARED)))
#define SCALE_Q (1 / (2 * Q_SQUARED * (Q_SQUARED - P_SQUARED)))

static const double winograd_g[6][3] = {
    {SCALE_0, 0, 0},
    {SCALE_P, (SCALE_P * POINT_P), (SCALE_P * P_SQUARED)},
    {SCALE_P, -(SCALE_P *POINT_P), (SCALE_P * P_SQUARED)},
    {SCALE_Q, (SCALE_Q * POINT_Q), (SCALE_Q * Q_SQUARED)},
    {SCALE_Q, -(SCALE_Q *POINT_Q), (SCALE_Q * Q_SQUARED)},
    {0, 0, 1},
};

ALWAYS_INLINE vec times(double factor, vec v)
{
    return (real)factor * v;
}

ALWAYS_INLINE vec times_plus(double factor, vec v, vec addend)
{
    return vec_fma(vec_splat((real)factor), v, addend);
}

/* Each row of G is a scale times the powers of its point. */
ALWAYS_INLINE double winograd_scale(int64_t row)
{
    return winograd_g[row][row == 5 ? 2 : 0];
}

/* Item `index` of G g, without that scale. */
ALWAYS_INLINE vec winograd_unscaled_point(const vec *g, int index)
{
    if (index == 0 || index == 5)
        return g[index == 5 ? 2 : 0];
    vec point = vec_splat((real)(index < 3 ? POINT_P : POINT_Q));
    vec even = vec_fma(point * point, g[2], g[0]);
    return vec_fma(index % 2 ? g[1] : -g[1], point, even);
}

/* Each of these multiplies by the matrix in its name, in place. `v` has room for six. */

ALWAYS_INLINE void winograd_apply_bt(vec *v)
{
    vec even_p = times_plus(-Q_SQUARED, v[2], v[4]), odd_p = times_plus(-Q_SQUARED, v[1], v[3]);
    vec even_q = times_plus(-P_SQUARED, v[2], v[4]), odd_q = times_plus(-P_SQUARED, v[1], v[3]);
    v[0] = times_plus(-P_SQUARED, times_plus(-Q_SQUARED, v[0], v[2]), even_p);
    v[5] = times_plus(-P_SQUARED, odd_p, times_plus(-Q_SQUARED, v[3], v[5]));
    v[1] = times_plus(POINT_P, odd_p, even_p);
    v[2] = times_plus(-POINT_P, odd_p, even_p);
    v[3] = times_plus(POINT_Q, odd_q, even_q);
    v[4] = times_plus(-POINT_Q, odd_q, even_q);
}

ALWAYS_INLINE void winograd_apply_g(vec *v)
{
    vec middle = v[1];
    vec even_p = times_plus(winograd_g[1][2], v[2], times(SCALE_P, v[0]));
    vec even_q = times_plus(winograd_g[3][2], v[2], times(SCALE_Q, v[0]));
    v[5] = v[2];
    v[0] = times(SCALE_0, v[0]);
    v[1] = times_plus(winograd_g[1][1], middle, even_p);
    v[2] = times_plus(winograd_g[2][1], middle, even_p);
    v[3] = times_plus(winograd_g[3][1], middle, even_q);
    v[4] = times_plus(winograd_g[4][1], middle, even_q);
}

ALWAYS_INLINE void winograd_apply_gt(vec *v)
{
    vec even_p = v[1] + v[2], odd_p = v[1] - v[2], even_q = v[3] + v[4], odd_q = v[3] - v[4];
    v[0] = times_plus(SCALE_P, even_p, times_plus(SCALE_Q, even_q, times(SCALE_0, v[0])));
    v[1] = times_plus(winograd_g[1][1], odd_p, times(winograd_g[3][1], odd_q));
    v[2] = times_plus(winograd_g[1][2], even_p, times_plus(winograd_g[3][2], even_q, v[5]));
}

ALWAYS_INLINE void winograd_apply_a(vec *v)
{
    vec even_p = times_plus(P_SQUARED, v[2], v[0]), odd_p = times_plus(P_SQUARED, v[3], v[1]);
    vec even_q = times_plus(Q_SQUARED, v[2], v[0]), odd_q = times_plus(Q_SQUARED, v[3], v[1]);
    v[5] = v[3];
    v[1] = times_plus(POINT_P, odd_p, even_p);
    v[2] = times_plus(-POINT_P, odd_p, even_p);
    v[3] = times_plus(POINT_Q, odd_q, even_q);
    v[4] = times_plus(-POINT_Q, odd_q, even_q);
}

ALWAYS_INLINE void winograd_apply_at(vec *v)
{
    vec even_p = v[1] + v[2], odd_p = times(POINT_P, v[1] - v[2]);
    vec even_q = v[3] + v[4], odd_q = times(POINT_Q, v[3] - v[4]);
    v[0] = v[0] + even_p + even_q;
    v[1] = odd_p + odd_q;
    v[2] = times_plus(P_SQUARED, even_p, times(Q_SQUARED, even_q));
    v[3] = times_plus(P_SQUARED, odd_p, times_plus(Q_SQUARED, odd_q, v[5]));
}

#endif
