#include "cli/model_options.h"

#include <dirent.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static const char *signature_of(text_list shapes)
{
    const char *signature = NULL;
    for (int i = 0; i < shapes.count; i++) {
        assignment shape = split_assignment(shapes.items[i]);
        if (!shape.name || !*shape.name || !*shape.value || strpbrk(shape.value, "[]")) {
            misuse("--shape takes NAME=AXES, as in image=1,3,224,224, not \"%s\"", shapes.items[i]);
            break;
        }
        const char *name = wk_onnx_quote_name(shape.name);
        signature = listed(signature, format("%s[%s]", name ? name : "", shape.value));
    }
    return signature;
}

wk_import_opts import_options(text_list shapes, text_list selected)
{
    wk_import_opts opts = *WK_OPTS(wk_import_opts, .inputs = signature_of(shapes));
    for (int i = 0; i < selected.count && ok(); i++)
        opts.outputs = listed(opts.outputs, wk_onnx_quote_name(selected.items[i]));
    if (common_settings.max_depth)
        opts.max_depth = (int)common_settings.max_depth;
    if (common_settings.max_nodes)
        opts.max_nodes = common_settings.max_nodes;
    if (common_settings.max_bytes)
        opts.max_bytes = common_settings.max_bytes;
    if (common_settings.max_loop_trips)
        opts.max_loop_trips = common_settings.max_loop_trips;
    return opts;
}

int writable_opset(const wk_onnx_info *info)
{
    return info->opset < WK_LOWEST_OPSET ? WK_LOWEST_OPSET : info->opset;
}

int64_t find_value(wk_onnx_value_infos values, const char *name)
{
    for (int64_t i = 0; i < values.count; i++)
        if (same_text(values.items[i].name, name))
            return i;
    return -1;
}

const char *value_names(wk_onnx_value_infos values)
{
    enum {
        MOST_SHOWN = 20
    };
    const char *names = values.count ? NULL : "none";
    for (int64_t i = 0; i < values.count && i < MOST_SHOWN; i++)
        names = listed(names, format("\"%s\"", values.items[i].name));
    return values.count > MOST_SHOWN ? listed(names, "...") : names;
}

const char *value_type_text(const wk_onnx_value_info *value)
{
    const char *axes = value->shape.count < 0 ? "..." : "";
    for (int i = 0; i < value->shape.count; i++) {
        int64_t size = value->shape.items[i];
        const char *name = value->axis_names[i];
        axes = listed(axes, size >= 0 ? format("%" PRId64, size) : *name ? name : "?");
    }
    return format("%s[%s]", value->dtype == WK_INFER_DTYPE ? "?" : wk_dtype_name(value->dtype),
                  axes);
}

const char *held_text(const wk_onnx_info *info, wk_onnx_held_tensor held)
{
    const wk_onnx_value_info *value = &info->constants.items[held.constant];
    return format("%s  %s: %s", value->name, value_type_text(value), held.reason);
}

const char *shape_to_fit(const wk_onnx_value_info *input, wk_dims shape, int ignored)
{
    const char *axes = "";
    bool fits = true;
    for (int i = 0; shape.count == input->shape.count && i < shape.count; i++) {
        int64_t declared = input->shape.items[i];
        bool differs = i != ignored && declared >= 0 && declared != shape.items[i];
        axes = format("%s%s%s", axes, i ? "," : "",
                      differs ? format("%" PRId64, shape.items[i]) : "_");
        fits &= !differs;
    }
    return fits ? NULL : format("%s=%s", input->name, axes);
}

const wk_onnx_node_info *producer_of(const wk_onnx_info *info, const char *name)
{
    for (int64_t n = info->nodes.count - 1; n >= 0 && *name; n--)
        for (int64_t i = 0; i < info->nodes.items[n].outputs.count; i++)
            if (same_text(info->nodes.items[n].outputs.items[i], name))
                return &info->nodes.items[n];
    return NULL;
}

bool in_default_domain(const wk_onnx_node_info *node)
{
    return is_one_of(node->domain, "|ai.onnx");
}

bool node_is(const wk_onnx_node_info *node, const char *types)
{
    return node && in_default_domain(node) && is_one_of(node->type, types);
}

bool is_same_file(const char *a, const char *b)
{
    struct stat first, second;
    if (a && b && stat(a, &first) == 0 && stat(b, &second) == 0)
        return !S_ISCHR(first.st_mode) && first.st_dev == second.st_dev &&
               first.st_ino == second.st_ino;
    return same_text(a, b);
}

static void check_not_data_of(const char *model, const char *path)
{
    if (wk_onnx_has_data_in(model, path))
        misuse("\"%s\" holds the weights of \"%s\"; write to another path", path, model);
}

static void check_models_beside(const char *neighbour, const char *path)
{
    const char *slash = strrchr(neighbour, '/');
    const char *prefix = format("%.*s", slash ? (int)(slash - neighbour) + 1 : 0, neighbour);
    DIR *folder = opendir(format("%s.", prefix));
    for (const struct dirent *entry; folder && ok() && (entry = readdir(folder));) {
        wk_scope *scope = wk_scope_open();
        check_not_data_of(format("%s%s", prefix, entry->d_name), path);
        wk_scope_close(scope);
    }
    if (folder)
        closedir(folder);
}

static void check_not_data(const char *path, const char *model)
{
    char target[PATH_MAX];
    if (!realpath(path, target))
        return;
    check_not_data_of(model, path);
    check_models_beside(model, path);
    check_models_beside(target, path);
}

bool check_writable(const char *path, const char *model)
{
    if (ok())
        check_not_data(path, model);
    /* Opening and closing a pipe would end its reader's input. */
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISFIFO(status.st_mode))
        wk_drop(wk_file_create(path));
    return ok();
}
