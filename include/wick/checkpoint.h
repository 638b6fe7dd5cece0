/* Checkpoints: all that a training run needs to resume, in one file.
 *
 *     wk_checkpoint *checkpoint = wk_checkpoint_new();
 *     wk_checkpoint_put(checkpoint, "model", wk_state_dict(net));
 *     wk_checkpoint_put_tensor(checkpoint, "epoch", wk_scalar_int(epoch));
 *     wk_checkpoint_save(checkpoint, "run.checkpoint");
 *
 * An entry is a state dict from any source, a single tensor or a text. Its name is UTF-8, not
 * empty, and has no slash. Putting a name again replaces the entry. Getting one that is absent, or
 * of another kind, is an error that lists the entries.
 */
#ifndef WICK_CHECKPOINT_H
#define WICK_CHECKPOINT_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_checkpoint wk_checkpoint;

/* A checkpoint with no entries. */
wk_checkpoint *wk_checkpoint_new(void);

/* Adds a state dict, which may be empty. Its tensors are retained, not copied: what is saved is
 * the values that they have at wk_checkpoint_save. */
wk_status wk_checkpoint_put(wk_checkpoint *checkpoint, const char *name, wk_named_tensors state);

/* Adds one tensor in the same way. For a number, pass wk_scalar or wk_scalar_int. */
wk_status wk_checkpoint_put_tensor(wk_checkpoint *checkpoint, const char *name, wk_tensor *x);

/* Adds a copy of a UTF-8 text. */
wk_status wk_checkpoint_put_text(wk_checkpoint *checkpoint, const char *name, const char *text);

/* Writes a temporary file, syncs it and renames it, so that a run that is killed at any moment
 * leaves the old checkpoint or the new one. It is a safetensors file with a version and a checksum.
 */
wk_status wk_checkpoint_save(const wk_checkpoint *checkpoint, const char *path);

/* Reads a checkpoint. One that is damaged is a WK_ERROR_FORMAT, and one of a newer format
 * version a WK_ERROR_UNSUPPORTED. */
wk_checkpoint *wk_checkpoint_load(const char *path);

/* Whether there is an entry of that name, of any kind. */
bool wk_checkpoint_has(const wk_checkpoint *checkpoint, const char *name);

/* The state dict of that name, in the order in which it was put. */
wk_named_tensors wk_checkpoint_get(const wk_checkpoint *checkpoint, const char *name);

/* The tensor of that name. For a number, pass it to wk_item or wk_item_int. */
wk_tensor *wk_checkpoint_get_tensor(const wk_checkpoint *checkpoint, const char *name);

/* The text of that name, as a copy that belongs to the current scope. */
const char *wk_checkpoint_get_text(const wk_checkpoint *checkpoint, const char *name);

WK_END_API

#endif
