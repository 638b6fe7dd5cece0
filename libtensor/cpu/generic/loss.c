#include "libtensor/ops/loss.h"

#include <math.h>

#include "libtensor/cpu/elementwise_loop.h"
#include "libtensor/cpu/iterator.h"

typedef struct probability_check {
    wk_dtype dtype;
    const char *role;
} probability_check;

static void check_probability_row(void *context, char *const *data, const int64_t *strides,
                                  int64_t count)
{
    enum {
        BUFFER_LENGTH = 256
    };
    const probability_check *check = context;
    for (int64_t first = 0; first < count && !failed(); first += BUFFER_LENGTH) {
        double values[BUFFER_LENGTH];
        int64_t length = min_int64(count - first, BUFFER_LENGTH);
        dtypes[check->dtype].load_reals(values, data[0] + first * strides[0], strides[0], length);
        for (int64_t i = 0; i < length; i++) {
            if (!(values[i] >= 0 && values[i] <= 1)) {
                record_error(WK_ERROR_ARGUMENT, "%s holds %.9g, outside the range from 0 to 1",
                             check->role, values[i]);
                return;
            }
        }
    }
}

static bool check_probabilities(const wk_tensor *x, const char *role)
{
    iterator walk;
    iterator_init(&walk, &x, 1);
    iterator_run(&walk, 0, walk.count, check_probability_row, &(probability_check){x->dtype, role});
    return !failed();
}

/* A term whose share is 0, as one is for a hard target, needs no logarithm. */
static void binary_cross_entropy_row(void *output, const void *const *inputs, int64_t count,
                                     const void *attrs)
{
    (void)attrs;
    const double *x = inputs[0], *target = inputs[1];
    for (int64_t i = 0; i < count; i++) {
        double loss = 0;
        if (target[i] > 0)
            loss -= target[i] * fmax(log(x[i]), BCE_LOG_FLOOR);
        if (target[i] < 1)
            loss -= (1 - target[i]) * fmax(log1p(-x[i]), BCE_LOG_FLOOR);
        ((double *)output)[i] = loss;
    }
}

static void run_binary_cross_entropy(const op_call *call)
{
    if (check_probabilities(call->inputs[0], "the input") &&
        check_probabilities(call->inputs[1], "the target"))
        run_rows(call, binary_cross_entropy_row, WK_FLOAT64);
}

const kernel loss_kernels[] = {
    {&binary_cross_entropy_op, .run = run_binary_cross_entropy},
    {0},
};
