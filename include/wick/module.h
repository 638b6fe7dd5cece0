/* Modules: functions of tensors that own named parameters, buffers and child modules.
 *
 * A module of your own is a struct, a forward function and a constructor:
 *
 *     typedef struct residual {
 *         wk_module *body;
 *         wk_tensor *gain;
 *     } residual;
 *
 *     static wk_tensor *residual_forward(wk_module *self, wk_tensor *x)
 *     {
 *         residual *r = wk_module_state(self);
 *         return wk_add(x, wk_mul(r->gain, wk_forward(r->body, x)));
 *     }
 *
 *     wk_module *residual_new(wk_module *body)
 *     {
 *         wk_module *self = wk_module_new("Residual", sizeof(residual),
 *                                         WK_OPTS(wk_module_opts, .forward = residual_forward));
 *         residual *r = wk_module_state(self);
 *         if (!r)
 *             return NULL;
 *         wk_register_module(self, "body", &r->body, body);
 *         wk_register_parameter(self, "gain", &r->gain, wk_ones(WK_DIMS(1), NULL));
 *         return self;
 *     }
 *
 * Several threads may call one module at once, provided that none changes it meanwhile.
 */
#ifndef WICK_MODULE_H
#define WICK_MODULE_H

#include <wick/tensor.h>

WK_BEGIN_API

typedef struct wk_module wk_module;

/* A counted list of modules. One that a failed call returns is {NULL, 0}. */
typedef struct wk_modules {
    wk_module *const *items;
    int64_t count;
} wk_modules;

typedef struct wk_named_module {
    const char *name;
    wk_module *module;
} wk_named_module;

typedef struct wk_named_modules {
    const wk_named_module *items;
    int64_t count;
} wk_named_modules;

/* WK_MODULES(a, b) is a list that belongs to the current scope. */
#define WK_MODULES(...) WK_LIST(wk_module_list, wk_module *, __VA_ARGS__)

/* Copies `count` pointers into a list of the current scope. It takes no references. */
wk_modules wk_module_list(wk_module *const *items, int64_t count);

/* Calling ------------------------------------------------------------------------------------ */

/* Calls a module with one input, and returns its first output. The call runs in a scope of its own,
 * and its errors name the path from the outermost called module. Calls nest up to 1000 deep. */
wk_tensor *wk_forward(wk_module *module, wk_tensor *x);

/* The same with any number of inputs and outputs. An optional one may be NULL. */
wk_tensors wk_forward_multi(wk_module *module, wk_tensors inputs);

/* Puts a module and its descendants in training mode, in which every module starts. */
wk_status wk_train(wk_module *module);

/* Puts them in evaluation mode: dropout is off, and batch norms use their running statistics. */
wk_status wk_eval(wk_module *module);

/* Sets the mode of this module alone. It works while an error is pending. */
void wk_set_training(wk_module *module, bool training);

/* Whether the module is in training mode. */
bool wk_is_training(const wk_module *module);

/* Defining ----------------------------------------------------------------------------------- */

typedef struct wk_module_opts {
    size_t struct_size;

    /* NULL. Give one of these two, or neither for a container that cannot be called. To fail, they
     * record an error, as any failed call that they make does. */
    wk_tensor *(*forward)(wk_module *self, wk_tensor *x);
    wk_tensors (*forward_multi)(wk_module *self, wk_tensors inputs);

    /* NULL. It gets the state when the module dies, and frees what that owns besides members. */
    wk_destructor destroy;

    /* NULL. wk_module_clone copies the state's bytes and its members, and then calls this to copy
     * whatever else the state owns. `destroy` runs on the copy even if this records an error. A
     * module that has `destroy` and lacks this cannot be cloned. */
    void (*clone)(void *copy, const void *original);
} wk_module_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_module_opts_init(wk_module_opts *opts, size_t size);

/* A module with no members, and `state_size` zeroed bytes for a struct of the caller's. */
wk_module *wk_module_new(const char *type_name, size_t state_size, const wk_module_opts *opts);

/* That struct, which lives as long as the module. */
void *wk_module_state(wk_module *module);

/* The name of the module's type, such as "Linear". It lives as long as the module. */
const char *wk_module_type(const wk_module *module);

/* Adds a child, under a name that is not empty and that no other member has. A name may hold dots.
 * A module may have several parents, but cannot be its own descendant.
 *
 * `field` is NULL, or the address of a pointer in the module's state. wick keeps that pointing at
 * the member, also when it is replaced or the module is cloned. Do not assign to it. */
wk_status wk_register_module(wk_module *module, const char *name, wk_module **field,
                             wk_module *child);

/* Adds a parameter in the same way. It must be a leaf; if floating, it now requires a gradient. */
wk_status wk_register_parameter(wk_module *module, const char *name, wk_tensor **field,
                                wk_tensor *parameter);

/* Adds a tensor that is not trained. The state dict holds it if it is `persistent`. */
wk_status wk_register_buffer(wk_module *module, const char *name, wk_tensor **field,
                             wk_tensor *buffer, bool persistent);

/* Listing ------------------------------------------------------------------------------------ */

/* The parameters of a module and its descendants, in PyTorch's order, and a tied one only once. */
wk_tensors wk_parameters(wk_module *module);

/* The same with their paths, such as "encoder.0.weight". */
wk_named_tensors wk_named_parameters(wk_module *module);

/* The buffers, in the same way. */
wk_named_tensors wk_named_buffers(wk_module *module);

/* The parameters and persistent buffers, a tied one under each of its paths. These are the live
 * tensors, not copies. */
wk_named_tensors wk_state_dict(wk_module *module);

/* The module and all its descendants, each once, and each before its children. */
wk_modules wk_all_modules(wk_module *module);

/* The same with their paths. That of the module itself is "". */
wk_named_modules wk_all_named_modules(wk_module *module);

/* The children alone, in the order of their registration, a repeated one under each name. */
wk_named_modules wk_named_children(wk_module *module);

/* The number of children, or -1 on failure. */
int64_t wk_child_count(const wk_module *module);

/* The child at an index, which may be negative. */
wk_module *wk_child_at(wk_module *module, int64_t index);

/* The descendant at a path such as "encoder.2". An unknown path is an error. */
wk_module *wk_get_submodule(wk_module *module, const char *path);

/* The parameter at a path. */
wk_tensor *wk_get_parameter(wk_module *module, const char *path);

/* The buffer at a path. */
wk_tensor *wk_get_buffer(wk_module *module, const char *path);

/* Replacing ---------------------------------------------------------------------------------- */

/* Replaces the descendant at a path. An optimizer that exists keeps the old parameters. */
wk_status wk_set_submodule(wk_module *module, const char *path, wk_module *replacement);

/* Replaces the parameter at a path with a leaf, which now requires a gradient if the old one did.
 * Passing another parameter ties the two. */
wk_status wk_set_parameter(wk_module *module, const char *path, wk_tensor *replacement);

/* Replaces the buffer at a path. */
wk_status wk_set_buffer(wk_module *module, const char *path, wk_tensor *replacement);

/* Changing and copying ----------------------------------------------------------------------- */

/* Stops the training of all parameters of a module and its descendants, and forgets their
 * gradients. Running statistics follow the mode, not this. For one parameter, see
 * wk_requires_grad_. */
wk_status wk_freeze(wk_module *module);

/* Makes the floating ones require gradients again. */
wk_status wk_unfreeze(wk_module *module);

typedef struct wk_load_state_opts {
    size_t struct_size;
    bool strict; /* true: else missing and unexpected keys are passed over */
} wk_load_state_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_load_state_opts_init(wk_load_state_opts *opts, size_t size);

/* Copies the values of `state` into the tensors of wk_state_dict(module), converting dtypes. If any
 * key is missing, unexpected or misshapen, a WK_ERROR_SHAPE lists them all and nothing changes. */
wk_status wk_load_state_dict(wk_module *module, wk_named_tensors state,
                             const wk_load_state_opts *opts);

/* That list as text of the current scope, or "" if `state` fits. Unlike an error message, it is
 * never cut short. */
const char *wk_state_dict_differences(wk_module *module, wk_named_tensors state);

/* Loads the state dict of `source` into `target`, strictly. */
wk_status wk_copy_state(wk_module *target, wk_module *source);

/* Moves the state of `target` by `share`, from 0 to 1, of the way to that of `source`, as for a
 * target network or a moving average of weights. Tensors that are not floating are copied. */
wk_status wk_average_state(wk_module *target, wk_module *source, double share);

/* A deep copy, with the same ties, modes, frozen parameters, signatures and metadata, and with no
 * gradients and no hooks. */
wk_module *wk_module_clone(wk_module *module);

/* Converts the floating parameters, their gradients and the floating buffers to a floating dtype,
 * all or none. Their handles stay the same, so ties, optimizers and hooks still hold, but earlier
 * views of them and pointers to their data do not. */
wk_status wk_module_to(wk_module *module, wk_dtype dtype);

/* Likewise moves all parameters, their gradients and all buffers to a device. An optimizer's state
 * follows at its next step. */
wk_status wk_module_to_device(wk_module *module, wk_device device);

/* Describing --------------------------------------------------------------------------------- */

/* A table of the modules and their parameters, with shapes and counts, as text of the current
 * scope. Given example `inputs`, it calls the module once, in evaluation mode and without
 * recording, to add each module's output shapes. */
const char *wk_module_summary(wk_module *module, wk_tensors inputs);

/* Prints that table on stdout. */
wk_status wk_print_summary(wk_module *module, wk_tensors inputs);

/* Names the inputs, the outputs and their axes for export, in the form that wk_export_opts takes,
 * such as "tokens[batch, time]". NULL means none. */
wk_status wk_module_set_signature(wk_module *module, const char *inputs, const char *outputs);

/* The inputs of that signature as text of the current scope, or NULL, with no error, if unset. */
const char *wk_module_inputs(const wk_module *module);

/* Its outputs, in the same way. */
const char *wk_module_outputs(const wk_module *module);

typedef struct wk_metadata_entry {
    const char *key;
    const char *value;
} wk_metadata_entry;

typedef struct wk_metadata {
    const wk_metadata_entry *items;
    int64_t count;
} wk_metadata;

/* Sets a value that export writes into the file's metadata. A NULL `value` removes the key. */
wk_status wk_module_set_metadata(wk_module *module, const char *key, const char *value);

/* The value of a key as text of the current scope, or NULL, with no error, if it has none. */
const char *wk_module_get_metadata(const wk_module *module, const char *key);

/* All keys and values, in the order in which the keys were first set. */
wk_metadata wk_module_metadata(const wk_module *module);

/* Hooks -------------------------------------------------------------------------------------- */

/* Called before a forward function. It returns the inputs to use, which may be those given. */
typedef wk_tensors (*wk_forward_pre_hook)(wk_module *module, wk_tensors inputs, void *user);

/* Called after it. It returns the outputs to use, which may be those given. */
typedef wk_tensors (*wk_forward_hook)(wk_module *module, wk_tensors inputs, wk_tensors outputs,
                                      void *user);

/* Adds a hook, which runs in the call's scope after those added before it. Returns its id, or 0 on
 * failure. */
int64_t wk_register_forward_pre_hook(wk_module *module, wk_forward_pre_hook hook, void *user,
                                     wk_destructor destroy);

/* The same for a hook that follows the forward function. */
int64_t wk_register_forward_hook(wk_module *module, wk_forward_hook hook, void *user,
                                 wk_destructor destroy);

/* Removes a hook of either kind, also from within a hook. It works while an error is pending. */
void wk_remove_forward_hook(wk_module *module, int64_t id);

WK_END_API

#endif
