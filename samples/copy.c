#include "samples/samples.h"

SAMPLE_CALL(clone, wk_clone(x[0]))
SAMPLE_CALL(to_int32, wk_to(x[0], WK_INT32))
SAMPLE_CALL(to_bool, wk_to(x[0], WK_BOOL))
SAMPLE_CALL(type_as, wk_type_as(x[0], x[1]))
SAMPLE_CALL(contiguous, wk_contiguous(wk_t(x[0])))
SAMPLE_CALL(copy_broadcast, wk_copy_(wk_clone(x[0]), x[1]))
SAMPLE_CALL(fill, wk_fill_(wk_clone(x[0]), 1.5))

const sample copy_samples[] = {
    SAMPLE(clone, "[n,5]"),        SAMPLE(to_int32, "[n,5]"),
    SAMPLE(to_bool, "int64[n,5]"), SAMPLE(type_as, "uint8[n,5] [2]"),
    SAMPLE(contiguous, "[n,5]"),   SAMPLE(copy_broadcast, "[n,5] [5]"),
    SAMPLE(fill, "[n,5]"),         {0},
};
