/* What has become of a module's children and weights since the import. */
#ifndef ONNX_IMPORT_WRITE_CHANGES_H
#define ONNX_IMPORT_WRITE_CHANGES_H

#include "onnx_import/write/interface.h"

bool has_hooks(const wk_module *module);

/* The child that a call stands for, or NULL if it was replaced, has hooks or drops out
 * its adapter's input. */
wk_module *plain_child(const import_state *state, const import_node *call);

/* What a constant holds now. */
wk_tensor *present_tensor(const import_state *state, const import_value *value);

/* These note the weights whose dtypes or sizes changed, and are false if a child is not plain. */
bool survey_node(interface *changes, const import_state *state, const import_node *node);
bool survey_graph(interface *changes, const import_state *state, const import_graph *graph);

#endif
