/* An import from start to end. loader.h lists its steps. */
#include <string.h>
#include <wick/autocast.h>

#include "libtensor/base/object.h"
#include "libtensor/base/options.h"
#include "libtensor/base/text.h"
#include "nn/module.h"
#include "onnx_format/references.h"
#include "onnx_format/writer.h"
#include "onnx_import/load/loader.h"
#include "onnx_import/write/copy_graph.h"

void wk_import_opts_init(wk_import_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_import_opts, opts, size, .max_depth = 32, .max_nodes = 2000000,
                 .max_bytes = (int64_t)64 << 30, .max_loop_trips = 10000000);
}

bool check_runnable(const wk_onnx_info *info)
{
    wk_names unsupported = info->unsupported;
    if (unsupported.count == 0)
        return true;
    text_builder text = {0};
    for (int64_t i = 0; i < unsupported.count; i++)
        text_append(&text, "%s%s", i > 0 ? ", " : "", unsupported.items[i]);
    const char *list = text_finish(&text);
    return list && fail(WK_ERROR_UNSUPPORTED, "the model needs what is unsupported: %s", list);
}

static void destroy_program(void *self)
{
    release(((import_program *)self)->memory);
}

static bool start_program(loader *self)
{
    const wk_import_opts *options = &self->options;
    if (options->max_depth < 0 || options->max_depth > DEEPEST_LIMIT || options->max_nodes < 0 ||
        options->max_nodes > MOST_NODES || options->max_bytes < 0 || options->max_loop_trips < 0)
        return fail(WK_ERROR_ARGUMENT,
                    "a limit is negative, or max_depth is above %d, or max_nodes above %d",
                    DEEPEST_LIMIT, MOST_NODES);
    if (this_thread.tracer)
        return fail(WK_ERROR_TRACE, "a model cannot be imported inside a trace");
    if (options->data_folder)
        self->reader.data_folder = options->data_folder;
    self->reader.max_depth = options->max_depth;
    self->reader.max_bytes = options->max_bytes;
    self->reader.is_own_folder = !options->data_folder;
    self->program = wk_handle_new(sizeof *self->program, destroy_program);
    self->memory = arena_new();
    if (failed())
        return false;
    self->program->memory = retain(self->memory);
    self->program->max_bytes = options->max_bytes;
    self->program->max_loop_trips = options->max_loop_trips;
    self->program->model = self->model = read_model(&self->reader, self->memory);
    return self->model;
}

/* The module, or the info if the model is only `inspected`. */
static void *load(loader *self, bool inspected)
{
    if (!build_main_graph(self))
        return NULL;
    note_direct_reads(self);
    if (!arrange_graphs(self) || !check_support(self))
        return NULL;
    wk_names unsupported = self->program->info.unsupported;
    self->makes_module = !inspected;
    bool must_run = !self->options.allow_unsupported || self->options.inputs;
    if (!inspected && must_run && !check_runnable(&self->program->info))
        return NULL;
    if (!declare_inputs(self) || !load_constants(self) ||
        (unsupported.count == 0 && !free_axes(self)) || !find_parameters(self) ||
        !plan_children(self) || !freeze_parameters(self) || !describe_program(self))
        return NULL;
    if (inspected)
        return self->program;
    wk_module *module = assemble_module(self);
    if (module)
        module->source = &imported_source;
    return module && set_module_description(self, module) ? module : NULL;
}

/* `self` says only where the model is. */
static void *load_from(loader self, const wk_import_opts *opts, bool inspected)
{
    wk_set_autocast(WK_FLOAT32); /* for the constants that are computed */
    self.options = READ_OPTS(wk_import_opts, opts);
    void *result = !failed() && start_program(&self) ? load(&self, inspected) : NULL;
    map_free(&self.taken_names);
    memory_free((void *)self.nodes.items);
    memory_free((void *)self.constants.items);
    memory_free((void *)self.new_nodes.items);
    return result;
}

static void *load_path(const char *path, const wk_import_opts *opts, bool inspected)
{
    wk_scope *scope = wk_scope_open();
    const char *slash = strrchr(path, '/');
    const char *folder =
        slash ? scope_format("%.*s", slash == path ? 1 : (int)(slash - path), path) : ".";
    loader start = {.reader = {failed() ? NULL : file_open(path), .data_folder = folder}};
    return wk_scope_return(scope, load_from(start, opts, inspected));
}

wk_module *wk_import_onnx(const char *path, const wk_import_opts *opts)
{
    API_CALL;
    return READY(path) ? load_path(path, opts, false) : NULL;
}

wk_onnx_info *wk_inspect_onnx(const char *path, const wk_import_opts *opts)
{
    API_CALL;
    return READY(path) ? load_path(path, opts, true) : NULL;
}

bool wk_onnx_has_data_in(const char *model_path, const char *path)
{
    API_CALL;
    return READY(model_path) && READY(path) && has_data_in(model_path, path);
}

wk_module *wk_import_onnx_from_memory(const void *bytes, size_t size, const wk_import_opts *opts)
{
    API_CALL;
    if (!READY(bytes))
        return NULL;
    wk_scope *scope = wk_scope_open();
    loader start = {.reader.file = file_over_memory("the model in memory", bytes, size)};
    return wk_scope_return(scope, load_from(start, opts, false));
}

wk_module *import_encoded(encoded_model encoded, const wk_import_opts *opts)
{
    wk_scope *scope = wk_scope_open();
    loose_tensors loose = {.are_lent = encoded.lends_tensors};
    size_t size = 0;
    const void *bytes = encoded.model && loosen_tensors(encoded.memory, encoded.model, &loose)
                            ? write_model_bytes(encoded.model, &size)
                            : NULL;
    loader start = {.reader = {bytes ? file_over_memory("the model in memory", bytes, size) : NULL,
                               .loose = &loose},
                    .exact_masters = encoded.exact_masters};
    wk_module *module = load_from(start, opts, false);
    memory_free(loose.elements.items);
    return wk_scope_return(scope, module);
}
