/* Under an export's trace, an imported node that can be copied is recorded as its copy. Only the
 * others dissolve into wick's ops. */
#ifndef ONNX_IMPORT_WRITE_KEEP_NODE_H
#define ONNX_IMPORT_WRITE_KEEP_NODE_H

#include "onnx_import/run/run.h"

/* Calls `run` with `call`, maybe twice. There must be a stand_in_target. */
void keep_node(import_call *call, const import_state *state, import_mode mode,
               void (*run)(void *call));

#endif
