#include "samples/samples.h"

SAMPLE_CALL(pad_constant, wk_pad(x[0], WK_DIMS(1, 2, 0, 3), WK_OPTS(wk_pad_opts, .value = 1.5)))
SAMPLE_CALL(pad_cutting, wk_pad(x[0], WK_DIMS(-1, 2, 1, -2), NULL))
SAMPLE_CALL(pad_integers, wk_pad(x[0], WK_DIMS(2, 1), WK_OPTS(wk_pad_opts, .value = -100)))
SAMPLE_CALL(pad_bools, wk_pad(x[0], WK_DIMS(0, 2), WK_OPTS(wk_pad_opts, .value = 1)))
SAMPLE_CALL(pad_reflect,
            wk_pad(x[0], WK_DIMS(2, 1, 0, 3), WK_OPTS(wk_pad_opts, .mode = WK_PAD_REFLECT)))
SAMPLE_CALL(pad_reflect_cutting,
            wk_pad(x[0], WK_DIMS(-2, 4), WK_OPTS(wk_pad_opts, .mode = WK_PAD_REFLECT)))
SAMPLE_CALL(pad_replicate, wk_pad(x[0], WK_DIMS(1, 2, 3, 0, -1, 1),
                                  WK_OPTS(wk_pad_opts, .mode = WK_PAD_REPLICATE)))
SAMPLE_CALL(pad_circular,
            wk_pad(x[0], WK_DIMS(3, 1, 1, 1), WK_OPTS(wk_pad_opts, .mode = WK_PAD_CIRCULAR)))
SAMPLE_CALL(pad_circular_cutting,
            wk_pad(x[0], WK_DIMS(-1, 3), WK_OPTS(wk_pad_opts, .mode = WK_PAD_CIRCULAR)))
SAMPLE_CALL(pad_by_tensor, wk_pad_dynamic(x[0], x[1], NULL))
SAMPLE_CALL(pad_by_tensor_replicate,
            wk_pad_dynamic(x[0], x[1], WK_OPTS(wk_pad_opts, .mode = WK_PAD_REPLICATE)))
SAMPLE_CALL(pad_by_tensor_reflect,
            wk_pad_dynamic(x[0], x[1], WK_OPTS(wk_pad_opts, .mode = WK_PAD_REFLECT)))
SAMPLE_CALL(pad_by_tensor_circular,
            wk_pad_dynamic(x[0], x[1], WK_OPTS(wk_pad_opts, .mode = WK_PAD_CIRCULAR)))
SAMPLE_CALL(pad_cutting_all, wk_pad(x[0], WK_DIMS(-3, 2), WK_OPTS(wk_pad_opts, .value = 1.5)))
SAMPLE_CALL(pad_empty, wk_pad(wk_narrow(x[0], 1, 0, 0), WK_DIMS(1, 2, 1, 0), NULL))
SAMPLE_CALL(pad_by_size,
            wk_pad_dynamic(x[0], WK_SIZES(wk_sub(wk_size_of(x[1], 0), wk_scalar_int(1)), 0), NULL))
SAMPLE_CALL(pad_reflect_of_dynamic_size,
            wk_pad(x[0], WK_DIMS(1, 1, 2, 1), WK_OPTS(wk_pad_opts, .mode = WK_PAD_REFLECT)))
SAMPLE_CALL(pad_replicate_integers,
            wk_pad(x[0], WK_DIMS(2, 1), WK_OPTS(wk_pad_opts, .mode = WK_PAD_REPLICATE)))
SAMPLE_CALL(pad_circular_whole_turns,
            wk_pad(x[0], WK_DIMS(3, 3, 2, 2, 1, 2), WK_OPTS(wk_pad_opts, .mode = WK_PAD_CIRCULAR)))

const sample pad_samples[] = {
    SAMPLE(pad_constant, "[n,2,m]"),
    SAMPLE(pad_cutting, "[n,4,5]"),
    SAMPLE(pad_integers, "int64[n,m]"),
    SAMPLE(pad_bools, "bool[n,m]"),
    SAMPLE(pad_reflect, "[n,2,4,3]"),
    SAMPLE(pad_reflect_cutting, "[n,2,5]"),
    SAMPLE(pad_replicate, "[n,1,3,m,2]"),
    SAMPLE(pad_circular, "[n,2,m,3]"),
    SAMPLE(pad_circular_cutting, "[n,2,5]"),
    SAMPLE(pad_by_tensor, "[n,5] int64[2]:-2..3"),
    SAMPLE(pad_by_tensor_replicate, "[n,5] int64[2]:-2..3"),
    SAMPLE(pad_by_tensor_reflect, "[n,5] int64[2]:-2..7"),
    SAMPLE(pad_by_tensor_circular, "[n,5] int64[2]:-2..7"),
    SAMPLE(pad_cutting_all, "[n,3]"),
    SAMPLE(pad_empty, "[n,3]"),
    SAMPLE(pad_by_size, "[n,3] [m]"),
    SAMPLE(pad_reflect_of_dynamic_size, "[n,2,m,3]"),
    SAMPLE(pad_replicate_integers, "int16[n,2,m]"),
    SAMPLE(pad_circular_whole_turns, "[n,1,2,2,3]"),
    {0},
};
