/* Reading and writing one gate's rows of a recurrent module's parameters. */
#include <wick/autograd.h>
#include <wick/copy.h>
#include <wick/recurrent_layers.h>
#include <wick/shape.h>
#include <wick/view.h>

#include "nn/layers/recurrent_layer.h"

static const wk_recurrent_weights *find_direction(wk_module *module, int64_t layer,
                                                  wk_direction direction)
{
    if (!is_recurrent_layer(module))
        return fail_null(WK_ERROR_ARGUMENT, "a %s has no gates", module->type_name);
    const recurrent_layer *s = layer_state(module);
    const wk_recurrent_opts *o = &s->options;
    if (layer < 0 || layer >= o->num_layers)
        return fail_null(WK_ERROR_ARGUMENT,
                         "the %s has %" PRId64 " layers, and so no layer %" PRId64,
                         module->type_name, o->num_layers, layer);
    if (direction != WK_FORWARD && direction != WK_REVERSE)
        return fail_null(WK_ERROR_ARGUMENT, "the direction must be WK_FORWARD or WK_REVERSE");
    if (o->direction == WK_BIDIRECTIONAL)
        return &s->weights[2 * layer + (direction == WK_REVERSE)];
    if (direction != o->direction)
        return fail_null(WK_ERROR_ARGUMENT, "the %s does not run in that direction",
                         module->type_name);
    return &s->weights[layer];
}

/* The gate's place in a parameter, or -1 if it has none. */
static int64_t gate_index(cell_kind cell, wk_gate gate, wk_gate_part part)
{
    static const wk_gate orders[][4] = {
        [CELL_RNN] = {WK_GATE_CANDIDATE},
        [CELL_GRU] = {WK_GATE_RESET, WK_GATE_UPDATE, WK_GATE_CANDIDATE},
        [CELL_LSTM] = {WK_GATE_INPUT, WK_GATE_FORGET, WK_GATE_CANDIDATE, WK_GATE_OUTPUT},
    };
    static const wk_gate peepholes[] = {WK_GATE_INPUT, WK_GATE_FORGET, WK_GATE_OUTPUT};
    const wk_gate *order = part == WK_GATE_PEEPHOLE ? peepholes : orders[cell];
    int64_t index = part == WK_GATE_PEEPHOLE ? COUNT_OF(peepholes) : gate_count(cell);
    while (--index >= 0 && order[index] != gate)
        continue;
    return index;
}

/* A view with no history. */
static wk_tensor *gate_rows(wk_module *module, int64_t layer, wk_direction direction, wk_gate gate,
                            wk_gate_part part)
{
    static const char *const gate_names[] = {"candidate", "input", "forget",
                                             "output",    "reset", "update"};
    static const char *const part_names[] = {"weight_ih", "weight_hh", "bias_ih", "bias_hh",
                                             "peephole"};
    const wk_recurrent_weights *w = READY(module) ? find_direction(module, layer, direction) : NULL;
    if (!w)
        return NULL;
    if ((unsigned)gate > WK_GATE_UPDATE || (unsigned)part > WK_GATE_PEEPHOLE)
        return fail_null(WK_ERROR_ARGUMENT, "there is no gate %d with a part %d", (int)gate,
                         (int)part);
    const recurrent_layer *s = layer_state(module);
    wk_tensor *parts[] = {w->weight_ih, w->weight_hh, w->bias_ih, w->bias_hh, w->peephole};
    int64_t index = gate_index(s->cell, gate, part);
    if (!parts[part] || index < 0)
        return fail_null(WK_ERROR_ARGUMENT, "the %s has no %s gate with a %s", module->type_name,
                         gate_names[gate], part_names[part]);
    return wk_narrow(wk_detach(parts[part]), 0, index * s->hidden_size, s->hidden_size);
}

wk_tensor *wk_get_gate(wk_module *module, int64_t layer, wk_direction direction, wk_gate gate,
                       wk_gate_part part)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, wk_clone(gate_rows(module, layer, direction, gate, part)));
}

wk_status wk_set_gate(wk_module *module, int64_t layer, wk_direction direction, wk_gate gate,
                      wk_gate_part part, wk_tensor *value)
{
    API_CALL;
    wk_scope *scope = wk_scope_open();
    wk_set_grad_enabled(false);
    if (READY(value))
        wk_copy_(gate_rows(module, layer, direction, gate, part), value);
    wk_scope_close(scope);
    return wk_error();
}
