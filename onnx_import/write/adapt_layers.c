/* What has changed from opset to opset in arithmetic, layers, resampling and control flow. */
#include "onnx_import/write/adaptation.h"

/* Arithmetic ---------------------------------------------------------------------------------- */

/* Before opset 7, `axis` says where the second input's axes start among the first's. */
static void adapt_broadcast(adaptation *self)
{
    if (!rises_to(self, 7))
        return;
    if (attribute_in(self, "axis", ONNX_ATTR_INT) && int_in(self, "broadcast", 0))
        refuse_if(self, rank_of(self, 1) < 0 ||
                            int_in(self, "axis", 0) != rank_of(self, 0) - rank_of(self, 1));
    drop_attribute(self, "axis");
    drop_attribute(self, "broadcast");
}

static void adapt_variadic(adaptation *self)
{
    refuse_if(self, falls_below(self, 8) && self->node->input_count > 1);
}

static void adapt_gemm(adaptation *self)
{
    wk_dtype dtype = dtype_of_onnx_code(type_of(self, 0));
    drop_attribute(self, "broadcast");
    if (falls_below(self, 11) && !input_of(self, 2) && dtype != WK_INFER_DTYPE)
        set_input(self, 2, constant_value(self, typed_scalar(0, dtype)));
}

/* A bound that an old Clip does not state is the end of float32's range. */
static void adapt_clip(adaptation *self)
{
    bool lacks_bound = !input_of(self, 1) || !input_of(self, 2);
    refuse_if(self, falls_below(self, 11) && lacks_bound &&
                        type_of(self, 0) == onnx_dtype_code(WK_FLOAT64));
    move_operand(self, "min", ONNX_ATTR_FLOAT, 1, 11, type_of(self, 0));
    move_operand(self, "max", ONNX_ATTR_FLOAT, 2, 11, type_of(self, 0));
}

static void adapt_cast(adaptation *self)
{
    refuse_if(self, attribute_in(self, "to", ONNX_ATTR_STRING));
    if (!type_is(self, "CastLike") || self->to >= 15 || type_of(self, 1) == TYPE_UNKNOWN)
        return;
    self->node->type = "Cast";
    set_int(self, "to", type_of(self, 1));
    set_input(self, 1, NULL);
}

/* A vector in a shape that puts it before so many axes. */
static onnx_value *before_axes(adaptation *self, onnx_value *vector, int64_t later_axes)
{
    int64_t shape[WK_MAX_DIMS] = {-1};
    for (int64_t i = 1; i <= later_axes; i++)
        shape[i] = 1;
    return add_helper(self, "Reshape", OPERANDS(vector, ints_value(self, shape, later_axes + 1)),
                      NULL, NULL);
}

/* The node stays, with a scale of 1, where a Cast would do. ONNX Runtime would fold that into a
 * floating weight, and quantize the weight anew with one scale for all channels. */
static void dequantize_channels(adaptation *self)
{
    int float32 = onnx_dtype_code(WK_FLOAT32), rank = rank_of(self, 0);
    int64_t axis = int_in(self, "axis", 1);
    refuse_if(self, rank < 1 || rank > WK_MAX_DIMS || axis < -rank || axis >= rank ||
                        type_of(self, 1) != float32 || !has_output(self, 0));
    if (self->is_refused)
        return;
    int64_t later_axes = (axis < 0 ? 0 : rank) - 1 - axis;
    onnx_value *scale = input_of(self, 1), *zero_point = input_of(self, 2);
    set_input(self, 1, constant_value(self, typed_scalar(1, WK_FLOAT32)));
    set_input(self, 2, NULL);
    drop_attribute(self, "axis");
    onnx_value *result = divert_output(self, 0), *steps = self->node->outputs[0];
    place_node(self);
    if (zero_point) {
        zero_point = add_helper(self, "Cast", OPERANDS(zero_point), WITH_INT("to", float32), NULL);
        zero_point = before_axes(self, zero_point, later_axes);
        steps = add_helper(self, "Sub", OPERANDS(steps, zero_point), NULL, NULL);
    }
    add_helper(self, "Mul", OPERANDS(steps, before_axes(self, scale, later_axes)), NULL, result);
}

/* Scales for each channel need opset 13. */
static void adapt_quantization(adaptation *self)
{
    if (!falls_below(self, 13))
        return;
    int rank = rank_of(self, 1);
    if (rank == 0 || (rank == 1 && known_size(input_of(self, 1), 0) == 1))
        drop_attribute(self, "axis");
    else if (rank == 1 && type_is(self, "DequantizeLinear"))
        dequantize_channels(self);
    else
        self->is_refused = true;
}

static void adapt_dft(adaptation *self)
{
    if (rises_to(self, 20)) {
        int64_t axis = int_in(self, "axis", 1);
        set_input(self, 2, constant_value(self, wk_from_array(&axis, WK_INT64, WK_NO_DIMS, NULL)));
        drop_attribute(self, "axis");
    } else if (falls_below(self, 20)) {
        set_int(self, "axis", -2);
        move_operand(self, "axis", ONNX_ATTR_INT, 2, 20, 0);
    }
}

/* Layers -------------------------------------------------------------------------------------- */

/* Until opset 14 it is the further outputs that ask for training, and they are others. */
static void adapt_batch_norm(adaptation *self)
{
    if (!rises_to(self, 14) && !falls_below(self, 14))
        return;
    for (int i = 1; i < self->node->output_count; i++)
        refuse_if(self, has_output(self, i));
    self->node->output_count = (int)min_int64(self->node->output_count, 1);
}

/* The mask had the input's dtype until opset 10, and no stated values out of training until 12. */
static void adapt_dropout(adaptation *self)
{
    if (falls_below(self, 12)) {
        refuse_if(self, input_of(self, 2) && !all_within(constant_ints(self, 2), 0, 0));
        set_input(self, 2, NULL);
        if (constant_reals(self, 1).count != 1)
            set_input(self, 1, NULL);
        drop_attribute(self, "seed");
    }
    move_operand(self, "ratio", ONNX_ATTR_FLOAT, 1, 12, onnx_dtype_code(WK_FLOAT32));
    if (!has_output(self, 1) || (!rises_to(self, 10) && !falls_below(self, 12)))
        return;
    wk_dtype dtype = self->from < 10 ? dtype_of_onnx_code(type_of(self, 0)) : WK_BOOL;
    refuse_if(self, dtype == WK_INFER_DTYPE || input_of(self, 2));
    if (self->is_refused)
        return;
    wk_tensor *one = arena_retain(self->copier->memory, wk_unsqueeze(typed_scalar(1, dtype), 0));
    onnx_value *shape = add_helper(self, "Shape", OPERANDS(input_of(self, 0)), NULL, NULL);
    add_helper(self, "ConstantOfShape", OPERANDS(shape),
               (const onnx_attribute[]){{"value", ONNX_ATTR_TENSOR, .tensor = one}, {0}},
               self->node->outputs[1]);
    self->node->output_count = 1;
}

static bool may_start_in_padding(const adaptation *self)
{
    int_list kernel = ints_in(self, "kernel_shape"), strides = ints_in(self, "strides"),
             pads = ints_in(self, "pads");
    for (int64_t d = 0; d < kernel.count; d++) {
        double padding = kernel.count + d < pads.count ? (double)pads.items[kernel.count + d] : 0;
        if (padding + (d < strides.count ? (double)strides.items[d] : 1) > (double)kernel.items[d])
            return true;
    }
    return false;
}

/* From opset 22 on, a last window that starts in the padding is left out. */
static void adapt_pool(adaptation *self)
{
    refuse_if(self, attribute_in(self, "p", ONNX_ATTR_FLOAT));
    if ((rises_to(self, 22) || falls_below(self, 22)) && int_in(self, "ceil_mode", 0))
        refuse_if(self, may_start_in_padding(self));
    if (self->to < self->from && all_within(ints_in(self, "dilations"), 1, 1))
        drop_attribute(self, "dilations");
}

static void adapt_recurrence(adaptation *self)
{
    drop_attribute(self, "output_sequence");
}

/* Its slopes went with the channels. */
static void adapt_prelu(adaptation *self)
{
    const wk_tensor *slope = known_constant(input_of(self, 1));
    refuse_if(self, rises_to(self, 7) && (!slope || slope->numel != 1));
}

static void adapt_selu(adaptation *self)
{
    refuse_if(self, rises_to(self, 6));
}

/* Its weights went with the groups. */
static void adapt_group_norm(adaptation *self)
{
    refuse_if(self, rises_to(self, 21));
}

/* Resampling ---------------------------------------------------------------------------------- */

static const char coordinates[] = "coordinate_transformation_mode";

static bool only_enlarges(const adaptation *self, int index)
{
    real_list scales = constant_reals(self, index);
    for (int64_t i = 0; i < scales.count; i++) {
        if (!(scales.items[i] >= 1))
            return false;
    }
    return scales.count > 0;
}

/* Runtimes disagree on how opset 10 rounds where it shrinks. */
static void leave_first_resize(adaptation *self, bool enlarges)
{
    if (string_is(self, "mode", "nearest", "nearest")) {
        refuse_if(self, !enlarges);
        set_string(self, "nearest_mode", "floor");
    }
    set_string(self, coordinates, "asymmetric");
    set_input(self, 2, input_of(self, 1));
    set_input(self, 1, NULL);
}

static void return_to_first_resize(adaptation *self)
{
    bool is_nearest = string_is(self, "mode", "nearest", "nearest");
    refuse_if(self, !string_is(self, coordinates, "half_pixel", "asymmetric") ||
                        !string_is(self, "mode", "nearest", "nearest linear") ||
                        (is_nearest && !string_is(self, "nearest_mode", "", "floor")) ||
                        ((is_nearest || self->to < 10) && !only_enlarges(self, 2)));
    drop_attribute(self, coordinates);
    drop_attribute(self, "nearest_mode");
    set_input(self, 1, input_of(self, 2));
    set_input(self, 2, NULL);
}

/* Opsets 11 and 12 take an empty tensor for an input that is left out. */
static void mark_omitted_inputs(adaptation *self)
{
    for (int i = 1; i <= 2; i++) {
        bool is_unused = i == 1 ? !string_is(self, coordinates, "", "tf_crop_and_resize")
                                : input_of(self, 3) != NULL;
        if (self->to < 13 && !input_of(self, i))
            set_input(self, i, constant_value(self, tensor_new(WK_FLOAT32, WK_DIMS(0))));
        else if (self->to >= 13 && self->from < 13 && is_unused)
            set_input(self, i, NULL);
    }
}

static void adapt_resize(adaptation *self)
{
    bool was_upsample = type_is(self, "Upsample");
    self->from = was_upsample ? (int)min_int64(self->from, 9) : self->from;
    refuse_if(
        self,
        self->from < 7 ||
            (rises_to(self, 13) && string_is(self, coordinates, "", "tf_half_pixel_for_nn")) ||
            (falls_below(self, 19) && string_is(self, coordinates, "", "half_pixel_symmetric")));
    if (falls_below(self, 11))
        return_to_first_resize(self);
    else if (falls_below(self, 10))
        refuse_if(self, !only_enlarges(self, 1));
    if (was_upsample && string_is(self, "mode", "", "bilinear"))
        set_string(self, "mode", "linear");
    move_operand(self, "scales", ONNX_ATTR_FLOATS, 1, 9, 0);
    if (rises_to(self, 11))
        leave_first_resize(self, was_upsample || only_enlarges(self, 1));
    if (self->to >= 11)
        mark_omitted_inputs(self);
    if (self->to < 10 && !was_upsample) {
        schema source = find_schema("Resize", self->from), plain = find_schema("Resize", 10);
        drop_defaults(self, &source, &plain);
        self->from = 9;
    }
    self->from = was_upsample && self->to >= 10 ? 10 : self->from;
    self->node->type = self->to < 10 ? "Upsample" : "Resize";
}

static void adapt_grid_sample(adaptation *self)
{
    bool is_cubic = string_is(self, "mode", "", "cubic bicubic");
    if (!rises_to(self, 20) && !falls_below(self, 20))
        return;
    refuse_if(self, self->to < 20 && rank_of(self, 0) != 4 && rank_of(self, 1) != 4);
    if (is_cubic)
        set_string(self, "mode", self->to < 20 ? "bicubic" : "cubic");
    else if (string_is(self, "mode", "", "linear bilinear"))
        drop_attribute(self, "mode");
}

static void adapt_roi_align(adaptation *self)
{
    if (rises_to(self, 16) && !attribute_in(self, coordinates, ONNX_ATTR_STRING))
        set_string(self, coordinates, "output_half_pixel");
    if (falls_below(self, 16)) {
        refuse_if(self, !string_is(self, coordinates, "half_pixel", "output_half_pixel"));
        drop_attribute(self, coordinates);
    }
}

/* Control flow -------------------------------------------------------------------------------- */

/* Before opset 11 both branches had to give the same shapes. */
static void adapt_if(adaptation *self)
{
    const onnx_attribute *a = attribute_in(self, "then_branch", ONNX_ATTR_GRAPH),
                         *b = attribute_in(self, "else_branch", ONNX_ATTR_GRAPH);
    if (!falls_below(self, 11) || !a || !b)
        return;
    for (int i = 0; i < a->graph->output_count && i < b->graph->output_count; i++) {
        const onnx_value *x = a->graph->outputs[i], *y = b->graph->outputs[i];
        refuse_if(self, facts_of(x).rank < 0 || facts_of(x).rank != facts_of(y).rank);
        for (int d = 0; d < facts_of(x).rank; d++)
            refuse_if(self, known_size(x, d) != known_size(y, d));
    }
}

static void adapt_scan(adaptation *self)
{
    refuse_if(self, rises_to(self, 9) || falls_below(self, 9));
    if (falls_below(self, FIRST_WITH_NEGATIVE_AXES))
        refuse_if(self, !all_within(ints_in(self, "scan_input_axes"), 0, INT64_MAX) ||
                            !all_within(ints_in(self, "scan_output_axes"), 0, INT64_MAX));
}

const adapter layer_adapters[] = {
    {"Add And Div Equal Greater Less Mul Or Pow Sub Xor", adapt_broadcast},
    {"AveragePool LpPool MaxPool GlobalLpPool", adapt_pool},
    {"BatchNormalization", adapt_batch_norm},
    {"Cast CastLike", adapt_cast},
    {"Clip", adapt_clip},
    {"DequantizeLinear QuantizeLinear", adapt_quantization},
    {"DFT", adapt_dft},
    {"Dropout", adapt_dropout},
    {"Gemm", adapt_gemm},
    {"GridSample", adapt_grid_sample},
    {"GroupNormalization", adapt_group_norm},
    {"GRU LSTM RNN", adapt_recurrence},
    {"If", adapt_if},
    {"Max Mean Min Sum", adapt_variadic},
    {"PRelu", adapt_prelu},
    {"Resize Upsample", adapt_resize},
    {"RoiAlign", adapt_roi_align},
    {"Scan", adapt_scan},
    {"Selu", adapt_selu},
    {0},
};
