/* Extents: sizes that may be dynamic.
 *
 * Under a trace, a size that follows a dynamic axis or the data has a formula. Arithmetic on
 * extents carries the formulas along, and an op that takes one as an attribute passes it on to the
 * exported file. Eagerly every extent is fixed, so one piece of code serves both.
 *
 * Only `infer`, kernels and checks may look at a `concrete` size, or at a tensor's `sizes` and
 * `numel`, and a check may only reject. All other code computes with extents, and branches only on
 * what holds at every size. tests/project/test_size_reads.py holds the code to that.
 *
 * An op may assume what its checks demand: where a model rejects its inputs, its file may do
 * anything. After an error, the functions here still give the right concrete sizes. */
#ifndef LIBTENSOR_TENSOR_EXTENT_H
#define LIBTENSOR_TENSOR_EXTENT_H

#include "libtensor/tensor/dims.h"

typedef struct extent {
    int64_t concrete; /* what it is in this call */
    uint64_t formula; /* 0 if it is that in every call */
} extent;

typedef struct extents {
    extent items[WK_MAX_DIMS];
    int count;
} extents;

#define EXTENTS(...) ((extents){{__VA_ARGS__}, WK_LENGTH(extent, __VA_ARGS__)})
#define NO_EXTENTS ((extents){.count = 0})

/* What a size rule leaves where it cannot tell. Arithmetic on it gives the same. */
#define UNKNOWN_FORMULA UINT64_MAX

static inline extent fixed_extent(int64_t size)
{
    return (extent){size, 0};
}

/* Questions. False means only that it is not known to hold at every size. -------------------- */

static inline bool is_fixed(extent size)
{
    return size.formula == 0;
}

static inline bool is_fixed_at(extent size, int64_t number)
{
    return size.formula == 0 && size.concrete == number;
}

static inline bool extent_same(extent a, extent b)
{
    return a.formula == b.formula &&
           (a.formula ? a.formula != UNKNOWN_FORMULA : a.concrete == b.concrete);
}

bool surely_at_most(extent a, extent b);
bool surely_at_least(extent size, int64_t number);
bool surely_not(extent size, int64_t number);

/* Arithmetic. Fixed results saturate. -------------------------------------------------------- */

extent extent_add(extent a, extent b);
extent extent_sub(extent a, extent b);
extent extent_mul(extent a, extent b);
extent extent_plus(extent size, int64_t number);
extent extent_times(extent size, int64_t number);
extent extent_min(extent a, extent b);
extent extent_max(extent a, extent b);

/* Rounded down, rounded up, and what the first leaves over. Where `b` is not positive they give
 * some number, and never trap. */
extent extent_div(extent a, extent b);
extent extent_ceil_div(extent a, extent b);
extent extent_mod(extent a, extent b);

/* What two sizes broadcast to, given that they do. */
extent extent_broadcast(extent a, extent b);

/* The simpler of two sizes that an op's checks demand to be equal. */
extent extent_of_equals(extent a, extent b);

/* 1 where it holds and else 0, and the choice that such a flag makes. */
extent extent_is_below(extent a, extent b);
extent extent_is_equal(extent a, extent b);
extent extent_choose(extent flag, extent if_set, extent if_clear);

/* Lists -------------------------------------------------------------------------------------- */

extents fixed_extents(wk_dims dims);
wk_dims concrete_dims(extents sizes);
bool are_fixed(extents sizes);
bool extents_same(extents a, extents b);
extent extents_product(extents sizes, int begin, int end);
extents extents_without(extents sizes, int index);

/* `sizes` must have room for one more. */
extents extents_with(extents sizes, int index, extent item);

/* The items from `begin` to before `end`. */
extents extents_part(extents sizes, int begin, int end);

/* What two shapes broadcast to, given that they do. */
extents extents_broadcast(extents a, extents b);

#define EXTENTS_TEXT(sizes) DIMS_TEXT(concrete_dims(sizes))

/* The sizes of tensors ----------------------------------------------------------------------- */

extent extent_of(const wk_tensor *x, int dim);
extents extents_of(const wk_tensor *x);
extent element_count_of(const wk_tensor *x);

/* extents_of and extents_same without their copies, for what runs once an op. */
void store_extents_of(const wk_tensor *x, extents *sizes);
bool has_extents(const wk_tensor *x, const extents *sizes);

/* The number in an integer tensor of one element, or the numbers in an integer vector, as from
 * wk_size_of or WK_SIZES. Anything else is an error that names the tensor by its role. */
bool extent_in(const wk_tensor *x, const char *role, extent *size);
bool extents_in(const wk_tensor *x, const char *role, extents *sizes);

/* The same for one element of a vector of any length, which the caller knows to have it. */
bool element_in(const wk_tensor *x, int index, const char *role, extent *size);

/* When a size decides which ops run ---------------------------------------------------------- */

/* The size as a plain integer, as wk_size gives it. If it is dynamic, the export must then try
 * every size of the axes that it follows, or is refused. `cure` says how the caller could do
 * without, as in "use wk_chunk", or is NULL. */
int64_t read_extent(extent size, const char *cure);
wk_dims read_extents(extents sizes, const char *cure);

/* The same for how often some ops run. A range is then no cure, so the refusal offers none. */
int64_t read_op_count(extent size, const char *cure);

/* Whether the ops that run are part of a branch that the example does not take, so that a dynamic
 * size need not suit them. Their results have no values. */
static inline bool is_speculating(void)
{
    return this_thread.speculates;
}

#endif
