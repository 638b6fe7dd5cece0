/* A model may prepare its data with fixed tables that it uses just as it uses weights: scales,
 * windows, filter banks, rotary frequencies. They are known by meeting the data before any learned
 * weight has, and by their looks. To train one by mistake does more harm than to hold a weight. */
#include "onnx_import/analyse/weights.h"

/* How far a value has come. A node's outputs are as far as its furthest input, or further. */
typedef enum data_stage {
    STAGE_CONSTANT, /* it follows from constants and sizes */
    STAGE_INTEGERS, /* or from integer inputs, such as positions */
    STAGE_RAW,
    STAGE_SPECTRUM,
    STAGE_LEARNED
} data_stage;

/* Where a constant may meet the data, as bits. */
enum {
    MAKES_ANGLES = 1 << 0,
    SCALES_RAW = 1 << 1,
    SHIFTS_RAW = 1 << 2,
    FILTERS_RAW = 1 << 3,
    FILTERS_SPECTRUM = 1 << 4,
};

typedef struct finding {
    data_stage stage;
    bool is_angle;        /* a sine or cosine is taken of it */
    bool carries_weight;  /* it does not follow from the data, and is made with a weight */
    unsigned trusted_for; /* the places in which that weight is beyond doubt */
    unsigned places;      /* where it meets the data */
} finding;

typedef struct inquiry {
    loader *loader;
    arena *memory;
    map findings;
    finding spare; /* for an omitted value, and when memory runs out */
} inquiry;

static finding *finding_of(inquiry *self, const import_value *value)
{
    finding *found = value ? map_get(&self->findings, (uintptr_t)value) : NULL;
    if (found)
        return found;
    self->spare = (finding){0};
    found = value && !failed() ? arena_allocate(self->memory, 1, sizeof *found) : NULL;
    if (!found || !map_put(&self->findings, (uintptr_t)value, found))
        return &self->spare;
    if (!value->producer && !value->source) /* an input, which for a subgraph may be anything */
        found->stage = STAGE_LEARNED;
    return found;
}

static bool is_product(const import_node *node)
{
    return is_among(node, "MatMul Gemm Einsum Conv");
}

static void find_angles(inquiry *self)
{
    for (size_t i = self->loader->nodes.count; i-- > 0;) {
        const import_node *node = self->loader->nodes.items[i];
        bool is_sine = is_among(node, "Sin Cos");
        if (!is_sine && !(node->row && node->outputs.count > 0 &&
                          finding_of(self, node->outputs.items[0])->is_angle))
            continue;
        for (int j = 0; j < node->inputs.count; j++)
            finding_of(self, node->inputs.items[j])->is_angle |=
                is_sine || is_product(node) ||
                is_in_set(node->row->passes_on | node->row->operands, j);
    }
}

static data_stage stage_of_inputs(inquiry *self, const import_node *node)
{
    data_stage stage = STAGE_CONSTANT;
    for (int i = 0; !is_among(node, "Shape Size") && i < node->reads.count; i++) {
        data_stage own = finding_of(self, node->reads.items[i])->stage;
        stage = own > stage ? own : stage;
    }
    return stage;
}

/* The places in which a node puts its constant inputs. None is also what a bias or a table has. */
static unsigned places_at(inquiry *self, const import_node *node, data_stage stage)
{
    unsigned places = 0;
    if (stage <= STAGE_INTEGERS && (is_product(node) || is_type(node, "Mul")) &&
        node->outputs.count > 0 && finding_of(self, node->outputs.items[0])->is_angle)
        places = MAKES_ANGLES;
    if (stage == STAGE_CONSTANT || stage == STAGE_LEARNED)
        return places;
    if (is_product(node))
        return places | (stage == STAGE_SPECTRUM ? FILTERS_SPECTRUM : FILTERS_RAW);
    if (is_among(node, "Mul Div"))
        return places | SCALES_RAW;
    return is_among(node, "Add Sub Sum Mean") ? SHIFTS_RAW : 0;
}

/* Learned positions vary along two axes, and a shift or a mean image along fewer or more. A lone
 * filter of two taps is a pre-emphasis. */
static unsigned trusted_places(const wk_tensor *x)
{
    if (x->rank == 3 && x->numel == 2 && x->sizes[2] == 2)
        return 0;
    return (long_axes(x) == 2 ? SHIFTS_RAW : 0) | FILTERS_RAW |
           (long_axes(x) > 1 && is_nonnegative(x) ? 0 : FILTERS_SPECTRUM);
}

/* Why a parameter is held wherever it is used, or NULL. Some models make a parameter of their
 * sinusoids and then freeze it, which PyTorch does not record. */
static const char *fixed_look(const import_value *value)
{
    const wk_tensor *x = value->constant;
    if (holds_sinusoids(x))
        return "it is a table of sinusoids";
    if (value->record != RECORD_NONE)
        return NULL;
    if (long_axes(x) > 1 && is_filter_bank(x))
        return "it looks like a filter bank";
    return is_window(x) ? "it looks like a window" : NULL;
}

static void look_at_constant(inquiry *self, import_value *value)
{
    const char *look = value->is_parameter && !value->is_settled ? fixed_look(value) : NULL;
    if (look)
        hold(value, look);
    finding *found = finding_of(self, value);
    found->carries_weight = value->is_parameter || is_quantized_weight(value);
    found->trusted_for =
        value->is_parameter && value->record == RECORD_NONE ? trusted_places(value->constant) : ~0U;
}

/* What follows a norm that is written out is its weight and its bias. */
static bool normalizes(inquiry *self, const import_node *node)
{
    int divisor = is_type(node, "Div") ? 1 : is_type(node, "Reciprocal") ? 0 : -1;
    const import_value *root = divisor >= 0 ? node->inputs.items[divisor] : NULL;
    return is_type(node, "InstanceNormalization") ||
           (root && is_type(root->producer, "Sqrt") &&
            finding_of(self, root)->stage > STAGE_CONSTANT);
}

static finding advance(inquiry *self, const import_node *node)
{
    finding result = {.stage = stage_of_inputs(self, node)};
    unsigned places = places_at(self, node, result.stage);
    for (int i = 0; i < node->inputs.count; i++) {
        const finding *input = finding_of(self, node->inputs.items[i]);
        result.carries_weight |= input->carries_weight;
        result.trusted_for |= input->carries_weight ? input->trusted_for : 0;
    }
    if (result.stage == STAGE_CONSTANT)
        return is_among(node, "Shape Size") ? (finding){0} : result;
    bool learns = result.carries_weight && (result.trusted_for & places) == places;
    if (learns || normalizes(self, node))
        return (finding){.stage = STAGE_LEARNED};
    bool transforms = is_among(node, "STFT DFT") || (is_product(node) && places);
    return (finding){.stage =
                         transforms && result.stage == STAGE_RAW ? STAGE_SPECTRUM : result.stage};
}

static void follow_data(inquiry *self)
{
    const loader *model = self->loader;
    for (int i = 0; i < model->graph->inputs.count; i++) {
        wk_dtype dtype = model->inputs[i].dtype;
        finding_of(self, model->graph->inputs.items[i])->stage =
            dtype == WK_INT64 || dtype == WK_INT32 ? STAGE_INTEGERS : STAGE_RAW;
    }
    for (size_t i = 0; i < model->nodes.count; i++) {
        const import_node *node = model->nodes.items[i];
        finding result = advance(self, node);
        for (int j = 0; j < node->outputs.count; j++) {
            finding *output = finding_of(self, node->outputs.items[j]);
            result.is_angle = output->is_angle;
            *output = result;
        }
    }
}

static void find_places(inquiry *self)
{
    for (size_t i = self->loader->nodes.count; i-- > 0;) {
        const import_node *node = self->loader->nodes.items[i];
        data_stage stage = stage_of_inputs(self, node);
        unsigned places = places_at(self, node, stage);
        for (int j = 0; stage == STAGE_CONSTANT && j < node->outputs.count; j++)
            places |= finding_of(self, node->outputs.items[j])->places;
        for (int j = 0; j < node->inputs.count; j++)
            finding_of(self, node->inputs.items[j])->places |= places;
    }
}

static const char *doubt_text(unsigned places)
{
    return places & MAKES_ANGLES ? "it turns positions into angles"
           : places & SCALES_RAW ? "it scales the raw input"
           : places & SHIFTS_RAW ? "it shifts the raw input"
                                 : "it looks like a fixed filter";
}

void hold_doubtful_weights(loader *self)
{
    wk_scope *scope = wk_scope_open();
    inquiry survey = {self, .memory = arena_new()};
    for (size_t i = 0; i < self->constants.count; i++)
        look_at_constant(&survey, self->constants.items[i]);
    find_angles(&survey);
    follow_data(&survey);
    find_places(&survey);
    for (size_t i = 0; i < self->constants.count; i++) {
        import_value *value = self->constants.items[i];
        const finding *found = finding_of(&survey, value);
        if (value->is_parameter && found->places & ~found->trusted_for)
            hold(value, doubt_text(found->places & ~found->trusted_for));
    }
    map_free(&survey.findings);
    wk_scope_close(scope);
}
