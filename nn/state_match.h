/* Comparing a state dict with the one that a module, an optimizer or a schedule expects. */
#ifndef NN_STATE_MATCH_H
#define NN_STATE_MATCH_H

#include <wick/tensor.h>

#include "libtensor/base/map.h"

/* Fills the zeroed `index` for names_find, whose results are wk_named_tensor. It fails for a NULL
 * or a repeated name. The caller frees the index in any case. */
bool state_index(wk_named_tensors state, map *index);

/* Text that lists each misshapen key of `given`, and if `strict`, each missing or unexpected one.
 * It is "" if there is none. */
const char *state_differences(wk_named_tensors expected, wk_named_tensors given, bool strict);

/* Copies `given` into the tensors of `expected`, converting dtypes. If there are differences, or
 * memory runs out, it fails with nothing written. */
bool state_load(wk_named_tensors expected, wk_named_tensors given, bool strict);

#endif
