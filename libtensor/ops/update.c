#include "libtensor/ops/update.h"

static bool infer_update(op_call *call)
{
    const wk_tensor *parameter = call->inputs[0];
    for (int i = 1; i < UPDATE_INPUT_COUNT; i++) {
        const wk_tensor *x = call->inputs[i];
        const char *role = i == 1 ? "the gradient" : "the optimizer's state";
        if (x && !same_shape(x, parameter))
            return check_shape(x, shape_of(parameter), role);
        if (x && widened_dtype(x->dtype) != widened_dtype(parameter->dtype))
            return check_same_dtype(x, parameter, role);
    }
    return true;
}

#define FIELD(name) ATTR(update_attrs, name)
static const attr_field update_fields[] = {
    FIELD(lr),        FIELD(weight_decay), FIELD(shrink),     FIELD(momentum),
    FIELD(dampening), FIELD(square_decay), FIELD(root_scale), FIELD(square_offset),
    FIELD(eps),       FIELD(nesterov),     FIELD(maximize),   {0},
};

#define UPDATE_OP(name)                                                                          \
    {                                                                                            \
        name, OP_UNOBSERVED, DTYPES_FLOATING,                                                    \
            .updated_inputs = 0x1d, .attrs_size = sizeof(update_attrs), .fields = update_fields, \
            .infer = infer_update                                                                \
    }

const op_def sgd_update_op = UPDATE_OP("sgd_update");
const op_def adam_update_op = UPDATE_OP("adam_update");
const op_def rmsprop_update_op = UPDATE_OP("rmsprop_update");
const op_def adagrad_update_op = UPDATE_OP("adagrad_update");
