/* Nodes that follow their module's mode, written so that they do the same with no module. */
#include <string.h>

#include "onnx_import/write/adaptation.h"

enum {
    FIRST_WITHOUT_IS_TEST = 7
};

static bool trains_by_is_test(const adaptation *self)
{
    return self->from < FIRST_WITHOUT_IS_TEST && !int_in(self, "is_test", 0);
}

/* In eval mode the further outputs are the running statistics as they came. */
static void settle_batch_norm(adaptation *self, import_mode mode)
{
    onnx_node *node = self->node;
    if (mode == MODE_AS_WRITTEN && self->from >= FIRST_WITHOUT_IS_TEST)
        return;
    refuse_if(self, mode == MODE_TRAINING || (mode == MODE_AS_WRITTEN && trains_by_is_test(self)));
    drop_attribute(self, "training_mode");
    for (int i = 1; i < node->output_count; i++) {
        if (node->outputs[i])
            add_helper(self, "Identity", OPERANDS(input_of(self, i % 2 == 1 ? 3 : 4)), NULL,
                       node->outputs[i]);
    }
    node->output_count = (int)min_int64(node->output_count, 1);
}

static void settle_dropout(adaptation *self, import_mode mode)
{
    enum {
        FIRST_WITH_INPUTS = 12
    };
    if (mode == MODE_EVAL)
        set_input(self, 2, NULL);
    if (mode == MODE_EVAL || (mode == MODE_AS_WRITTEN && !trains_by_is_test(self)))
        return;
    refuse_if(self, self->to < FIRST_WITH_INPUTS);
    set_input(self, 2, constant_value(self, typed_scalar(1, WK_BOOL)));
}

void settle_mode(adaptation *self, import_mode mode)
{
    if (!self->node->domain && strcmp(self->node->type, "BatchNormalization") == 0)
        settle_batch_norm(self, mode);
    else if (!self->node->domain && strcmp(self->node->type, "Dropout") == 0)
        settle_dropout(self, mode);
    else
        refuse_if(self, mode != MODE_AS_WRITTEN);
    drop_attribute(self, "is_test");
}
