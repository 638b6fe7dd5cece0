#include <string.h>

#include "onnx_import/import_graph.h"

static const char *kind_name(int kind)
{
    static const char *const names[] = {NULL,
                                        "a float",
                                        "an integer",
                                        "a string",
                                        "a tensor",
                                        "a graph",
                                        "a list of floats",
                                        "a list of integers",
                                        "a list of strings",
                                        [ONNX_ATTR_SPARSE_TENSOR] = "a sparse tensor"};
    return (unsigned)kind < COUNT_OF(names) && names[kind] ? names[kind] : "of an unknown type";
}

static bool fail_for_kind(const import_node *node, const onnx_attribute *attribute, int expected)
{
    return fail(WK_ERROR_FORMAT, "the attribute \"%s\" of the %s node \"%s\" is %s, but must be %s",
                attribute->name, node->type, node->name, kind_name(attribute->kind),
                kind_name(expected));
}

bool is_listed(const char *word, size_t length, const char *words)
{
    for (const char *at = words; *at; at += *at == ' ') {
        size_t size = strcspn(at, " ");
        if (size == length && strncmp(at, word, length) == 0)
            return true;
        at += size;
    }
    return false;
}

bool knows_attribute(const onnx_operator *row, const char *name)
{
    return row->attributes && is_listed(name, strlen(name), row->attributes);
}

/* ONNX gives a name the same type in nearly all operators, so most faults show when loading. */
bool check_attribute_kind(const import_node *node, const onnx_attribute *attribute)
{
    static const char *const names[] = {
        [ONNX_ATTR_FLOAT] =
            "alpha beta bias clip cubic_coeff_a epsilon extrapolation_value gamma "
            "height_scale high lambd low max mean min momentum p ratio scale seed softcap "
            "spatial_scale value value_float width_scale",
        [ONNX_ATTR_INT] =
            "align_corners allowzero antialias axis batch_axis batch_dims block_size blocksize "
            "broadcast ceil_mode center_point_box count_include_pad detect_negative "
            "detect_positive dtype end "
            "exclude_outside exclusive fmod group hidden_size ignore_index input_forget "
            "interleaved inverse "
            "is_causal is_test k keepdims kv_num_heads largest layout linear_before_reset "
            "noop_with_empty_axes "
            "num_groups num_heads num_outputs num_scan_inputs onesided output_datatype "
            "output_dtype p periodic "
            "q_num_heads reverse saturate seed select_last_index size sorted spatial start "
            "stash_type "
            "storage_order time_axis to training_mode transA transB upper value_int",
        [ONNX_ATTR_STRING] =
            "approximate auto_pad coordinate_transformation_mode direction equation "
            "keep_aspect_ratio_policy mode nearest_mode padding_mode reduction to value_string",
        [ONNX_ATTR_TENSOR] = "value",
        [ONNX_ATTR_GRAPH] = "body else_branch then_branch",
        [ONNX_ATTR_FLOATS] = "activation_alpha activation_beta scales value_floats",
        [ONNX_ATTR_INTS] =
            "axes dilations directions ends kernel_shape output_padding output_shape paddings pads "
            "perm scan_input_axes scan_input_directions scan_output_axes scan_output_directions "
            "shape split "
            "starts strides value_ints",
        [ONNX_ATTR_STRINGS] = "activations value_strings",
    };
    int expected = 0;
    for (int kind = 1; kind < COUNT_OF(names); kind++) {
        if (!is_listed(attribute->name, strlen(attribute->name), names[kind]))
            continue;
        if (attribute->kind == kind)
            return true;
        expected = kind;
    }
    return expected == 0 || fail_for_kind(node, attribute, expected);
}

bool is_among(const import_node *node, const char *types)
{
    return node && node->row && !*node->domain && is_listed(node->type, strlen(node->type), types);
}

const onnx_attribute *find_attribute(const import_node *node, const char *name)
{
    return onnx_find_attribute(node->attributes, node->attribute_count, name);
}

static const onnx_attribute *find_of_kind(const import_call *call, const char *name, int kind)
{
    const onnx_attribute *found = failed() ? NULL : find_attribute(call->node, name);
    return found && (found->kind == kind || fail_for_kind(call->node, found, kind)) ? found : NULL;
}

bool has_attribute(const import_call *call, const char *name)
{
    return find_attribute(call->node, name);
}

bool require_attribute(const import_call *call, const char *name)
{
    return has_attribute(call, name) ||
           fail(WK_ERROR_FORMAT, "the attribute \"%s\" is missing", name);
}

int64_t int_attribute(const import_call *call, const char *name, int64_t fallback)
{
    const onnx_attribute *found = find_of_kind(call, name, ONNX_ATTR_INT);
    return found ? found->integer : fallback;
}

double real_attribute(const import_call *call, const char *name, double fallback)
{
    const onnx_attribute *found = find_of_kind(call, name, ONNX_ATTR_FLOAT);
    return found ? found->real : fallback;
}

const char *string_attribute(const import_call *call, const char *name, const char *fallback)
{
    const onnx_attribute *found = find_of_kind(call, name, ONNX_ATTR_STRING);
    return found ? found->string : fallback;
}

int_list ints_attribute(const import_call *call, const char *name)
{
    const onnx_attribute *found = find_of_kind(call, name, ONNX_ATTR_INTS);
    return found ? (int_list){found->integers, found->count} : (int_list){0};
}

wk_dims dims_attribute(const import_call *call, const char *name, wk_dims fallback)
{
    wk_dims dims = dims_of_list(ints_attribute(call, name));
    return has_attribute(call, name) && !failed() ? dims : fallback;
}

real_list reals_attribute(const import_call *call, const char *name)
{
    const onnx_attribute *found = find_of_kind(call, name, ONNX_ATTR_FLOATS);
    return found ? (real_list){found->reals, found->count} : (real_list){0};
}

string_list strings_attribute(const import_call *call, const char *name)
{
    const onnx_attribute *found = find_of_kind(call, name, ONNX_ATTR_STRINGS);
    return found ? (string_list){found->strings, found->count} : (string_list){0};
}

wk_tensor *tensor_attribute(const import_call *call, const char *name)
{
    const onnx_attribute *found = find_of_kind(call, name, ONNX_ATTR_TENSOR);
    return found ? found->tensor : NULL;
}

const import_graph *graph_attribute(const import_call *call, const char *name)
{
    const onnx_attribute *found =
        require_attribute(call, name) ? find_of_kind(call, name, ONNX_ATTR_GRAPH) : NULL;
    return found ? found->graph->analysis : NULL;
}

int choice_attribute(const import_call *call, const char *name, const char *const *choices)
{
    const char *chosen = string_attribute(call, name, choices[0]);
    for (int i = 0; choices[i]; i++) {
        if (strcmp(chosen, choices[i]) == 0)
            return i;
    }
    refuse_node(call, "the %s \"%.100s\"", name, chosen);
    return 0;
}

wk_dtype dtype_attribute(const import_call *call, const char *name, wk_dtype fallback)
{
    const onnx_attribute *found = find_of_kind(call, name, ONNX_ATTR_INT);
    wk_dtype dtype = found ? dtype_of_onnx_code(found->integer) : fallback;
    if (!found || dtype != WK_INFER_DTYPE)
        return dtype;
    refuse_node(call, "the element type %s", onnx_dtype_name(found->integer));
    return fallback;
}

int checked_axis(int64_t axis, int rank)
{
    if (axis >= -rank && axis < rank)
        return (int)(axis < 0 ? axis + rank : axis);
    record_error(WK_ERROR_SHAPE, "the axis %" PRId64 " is outside the %d dimensions", axis, rank);
    return 0;
}

int axis_attribute(const import_call *call, const char *name, int64_t fallback, int rank)
{
    return checked_axis(int_attribute(call, name, fallback), rank);
}
