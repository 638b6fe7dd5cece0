#include "onnx_import/write/facts.h"

#include <string.h>

#include "onnx_import/import_graph.h"

enum {
    VARIABLE_COUNT = 26,
    LONGEST_IDENTITY_CHAIN = 16
};

bool is_word_in(const char *word, const char *words)
{
    return is_listed(word, strlen(word), words);
}

static const WkOnnx__Shape *declared_shape(const onnx_value *value)
{
    const WkOnnx__TensorType *type = value->declared ? value->declared->tensor_type : NULL;
    return type ? type->shape : NULL;
}

value_facts facts_of(const onnx_value *value)
{
    value_facts facts = {TYPE_UNKNOWN, ONNX_UNKNOWN_RANK};
    if (!value)
        return facts;
    if (value->constant)
        return (value_facts){onnx_dtype_code(value->constant->dtype), value->constant->rank};
    if (value->rank != ONNX_UNKNOWN_RANK)
        return (value_facts){onnx_dtype_code(value->dtype), value->rank};
    if (value->analysis)
        facts = *(const value_facts *)value->analysis;
    if (facts.type == TYPE_UNKNOWN)
        facts.type = declared_type(value->declared);
    if (facts.rank == ONNX_UNKNOWN_RANK && declared_shape(value))
        facts.rank = (int)declared_shape(value)->n_dims;
    return facts;
}

int64_t known_size(const onnx_value *value, int64_t axis)
{
    const WkOnnx__Shape *shape = declared_shape(value);
    if (axis < 0)
        return -1;
    if (known_constant(value))
        return axis < known_constant(value)->rank ? known_constant(value)->sizes[axis] : -1;
    if (axis < value->rank)
        return value->dynamic_dims >> axis & 1 ? -1 : value->sizes[axis];
    return shape && (size_t)axis < shape->n_dims && shape->dims[axis]->has_size
               ? max_int64(shape->dims[axis]->size, -1)
               : -1;
}

static bool is_identity(const onnx_node *node)
{
    return node && !node->domain && node->input_count == 1 && strcmp(node->type, "Identity") == 0;
}

wk_tensor *known_constant(const onnx_value *value)
{
    for (int step = 0; step < LONGEST_IDENTITY_CHAIN && value && is_identity(value->producer);
         step++)
        value = value->producer->inputs[0];
    return value && !value->is_updated ? value->constant : NULL;
}

static value_facts input_facts(const onnx_node *node, int index)
{
    return facts_of(index < node->input_count ? node->inputs[index] : NULL);
}

static const onnx_attribute *attribute_of(const onnx_node *node, const char *name, int kind)
{
    const onnx_attribute *found =
        onnx_find_attribute(node->attributes, node->attribute_count, name);
    return found && found->kind == kind ? found : NULL;
}

/* If, Loop and Scan give the last outputs of their graphs, perhaps stacked. */
static int type_from_subgraph(const onnx_node *node, int index)
{
    const onnx_attribute *body = attribute_of(node, "body", ONNX_ATTR_GRAPH);
    body = body ? body : attribute_of(node, "then_branch", ONNX_ATTR_GRAPH);
    int place = body ? index + (strcmp(node->type, "Loop") == 0) : 0;
    return body && place < body->graph->output_count && strcmp(node->type, "SequenceMap") != 0
               ? facts_of(body->graph->outputs[place]).type
               : TYPE_UNKNOWN;
}

/* The type of an output that shares its variable with no input. */
static int unbound_type(const onnx_node *node)
{
    static const char *const names[] = {"to", "dtype", "output_dtype", "output_datatype"};
    const int float32 = onnx_dtype_code(WK_FLOAT32), first = input_facts(node, 0).type;
    int sequence = strcmp(node->type, "SequenceEmpty") == 0 ? TYPE_SEQUENCE_OF : 0;
    for (int i = 0; i < COUNT_OF(names); i++) {
        const onnx_attribute *stated = attribute_of(node, names[i], ONNX_ATTR_INT);
        if (stated && stated->integer > 0 && stated->integer < TYPE_OTHER)
            return sequence + (int)stated->integer;
    }
    const onnx_attribute *fill = attribute_of(node, "value", ONNX_ATTR_TENSOR);
    if (strcmp(node->type, "ConstantOfShape") == 0)
        return !fill ? float32 : fill->tensor ? onnx_dtype_code(fill->tensor->dtype) : TYPE_UNKNOWN;
    if (is_word_in(node->type, "RandomNormal RandomUniform HannWindow HammingWindow BlackmanWindow "
                               "MelWeightMatrix SequenceEmpty"))
        return sequence + float32;
    if (is_word_in(node->type, "RandomNormalLike RandomUniformLike Bernoulli EyeLike"))
        return first;
    if (is_word_in(node->type, "SequenceConstruct SplitToSequence"))
        return first > TYPE_UNKNOWN && first < TYPE_OTHER ? TYPE_SEQUENCE_OF + first : TYPE_UNKNOWN;
    if (is_word_in(node->type, "SequenceAt ConcatFromSequence"))
        return first > TYPE_SEQUENCE_OF ? first - TYPE_SEQUENCE_OF : TYPE_UNKNOWN;
    if (strcmp(node->type, "QuantizeLinear") == 0 && (node->input_count < 3 || !node->inputs[2]))
        return onnx_dtype_code(WK_UINT8);
    return strcmp(node->type, "DequantizeLinear") == 0 ? input_facts(node, 1).type : TYPE_UNKNOWN;
}

static int output_type(const onnx_node *node, const schema *version, int index)
{
    const formal *output = formal_at(&version->outputs, index);
    if (!output)
        return TYPE_UNKNOWN;
    if (!output->variable)
        return type_from_subgraph(node, index);
    if ((output->types & (output->types - 1)) == 0)
        return __builtin_ctzll(output->types);
    for (int i = 0; i < node->input_count; i++) {
        const formal *input = formal_at(&version->inputs, i);
        if (input && input->variable == output->variable && input_facts(node, i).type)
            return input_facts(node, i).type;
    }
    return unbound_type(node);
}

static int highest_rank(const onnx_node *node, int least)
{
    int rank = ONNX_UNKNOWN_RANK;
    for (int i = 0; i < node->input_count; i++) {
        if (input_facts(node, i).rank < least)
            return ONNX_UNKNOWN_RANK;
        rank = (int)max_int64(rank, input_facts(node, i).rank);
    }
    return rank;
}

/* How many axes an attribute or the second input lists, or -1. */
static int listed_axes(const onnx_node *node)
{
    const onnx_attribute *axes = attribute_of(node, "axes", ONNX_ATTR_INTS);
    int64_t count = node->input_count > 1 && node->inputs[1] ? known_size(node->inputs[1], 0) : -1;
    count = axes ? axes->count : count;
    return count <= WK_MAX_DIMS ? (int)count : -1;
}

/* The first output's, for the operators that commonly lead to one whose rank matters. */
static int output_rank(const onnx_node *node)
{
    const char *type = node->type;
    const onnx_attribute *keeps = attribute_of(node, "keepdims", ONNX_ATTR_INT);
    int first = input_facts(node, 0).rank, second = input_facts(node, 1).rank,
        axes = listed_axes(node);
    bool reduces = strncmp(type, "Reduce", strlen("Reduce")) == 0;
    if ((reduces && (!keeps || keeps->integer)) ||
        is_word_in(type,
                   "Abs AveragePool BatchNormalization Cast Clip Concat Conv ConvTranspose Cos "
                   "DequantizeLinear Dropout Erf Exp Gelu GlobalAveragePool HardSigmoid HardSwish "
                   "Identity "
                   "InstanceNormalization LayerNormalization LeakyRelu Log LogSoftmax MaxPool Neg "
                   "Not Pad QuantizeLinear Relu Resize Sigmoid Sin Slice Softmax Split Sqrt Tanh "
                   "Tile TopK Transpose"))
        return first;
    if (is_word_in(type, "Add And Div Equal Greater Less Max Min Mul Or Pow Sub Sum Where"))
        return highest_rank(node, 0);
    if (is_word_in(type, "Flatten Gemm NonMaxSuppression NonZero"))
        return 2;
    if (is_word_in(type, "Range Shape"))
        return 1;
    if (strcmp(type, "MatMul") == 0)
        return highest_rank(node, 2);
    if (strcmp(type, "Reshape") == 0)
        return axes;
    if (strcmp(type, "Gather") == 0 && first > 0 && second >= 0)
        return first + second - 1;
    if (strcmp(type, "Unsqueeze") == 0 && first >= 0 && axes > 0)
        return first + axes;
    return (reduces || strcmp(type, "Squeeze") == 0) && axes > 0 && first >= axes
               ? first - axes
               : ONNX_UNKNOWN_RANK;
}

bool infer_facts(arena *memory, const onnx_node *node, const schema *version)
{
    for (int i = 0; i < node->output_count && !failed(); i++) {
        value_facts facts = {output_type(node, version, i),
                             i == 0 ? output_rank(node) : ONNX_UNKNOWN_RANK};
        facts.rank = facts.rank <= WK_MAX_DIMS ? facts.rank : ONNX_UNKNOWN_RANK;
        if (node->outputs[i])
            node->outputs[i]->analysis = arena_copy(memory, &facts, 1, sizeof facts);
    }
    return !failed();
}

/* `bound` holds the type of each variable, once that is known. */
static bool side_fits(onnx_value *const *values, int count, const formal_list *source,
                      const formal_list *target, int *bound)
{
    for (int i = 0; i < max_int64(count, target->count); i++) {
        const formal *wanted = formal_at(target, i), *was = source ? formal_at(source, i) : NULL;
        if (i >= count || !values[i]) {
            if (wanted && !wanted->is_optional && !wanted->repeats)
                return false;
            continue;
        }
        if (!wanted)
            return false;
        int type = facts_of(values[i]).type, unshared = TYPE_UNKNOWN;
        int *shared = wanted->variable ? &bound[wanted->variable - 'a'] : &unshared;
        uint64_t possible = type ? (uint64_t)1 << type : was ? was->types : UINT64_MAX;
        if (possible & ~wanted->types || (type && *shared && *shared != type))
            return false;
        *shared = type ? type : *shared;
    }
    return true;
}

bool operands_fit(const onnx_node *node, const schema *source, const schema *target)
{
    int bound[VARIABLE_COUNT] = {0};
    return side_fits(node->inputs, node->input_count, source ? &source->inputs : NULL,
                     &target->inputs, bound) &&
           side_fits(node->outputs, node->output_count, source ? &source->outputs : NULL,
                     &target->outputs, bound);
}
