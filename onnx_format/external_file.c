#include "onnx_format/external_file.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "libtensor/base/scope.h"

static bool climbs(const char *relative)
{
    for (const char *dots = strstr(relative, ".."); dots; dots = strstr(dots + 1, "..")) {
        if ((dots == relative || dots[-1] == '/') && (!dots[2] || dots[2] == '/'))
            return true;
    }
    return false;
}

static bool lies_in(const char *path, const char *folder)
{
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || length == 1);
}

/* Cuts the last name off a real path, and returns it. The root becomes empty. */
static char *to_parent(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash)
        *slash = 0;
    return path;
}

static bool is_link(const file_reader *file)
{
    struct stat status;
    return !file->piped && lstat(file->path, &status) == 0 && S_ISLNK(status.st_mode);
}

/* Hugging Face's cache keeps each file as a link into the folder of its repository's contents, and
 * from there a large one may lead on to CACHE/blobs/XX/, a marked store that repositories share. */
static bool shares_cache_with(const file_reader *file, const char *data_path)
{
    struct stat status;
    char *model = scope_allocate(PATH_MAX, 1), *data = scope_allocate(PATH_MAX, 1);
    if (!model || !data || !is_link(file) || !realpath(file->path, model))
        return false;
    snprintf(data, PATH_MAX, "%s", data_path);
    if (strcmp(to_parent(model), to_parent(data)) == 0)
        return true;
    const char *marker = scope_format("%s/.huggingface-shared-blobs", to_parent(data));
    return marker && stat(marker, &status) == 0 && strlen(to_parent(data)) > 1 &&
           lies_in(model, data);
}

/* Data is written beside the target of a link, so it is looked for there if the link has none. */
static const char *folder_of_data(const model_reader *reader, const char *relative)
{
    struct stat status;
    const char *near = scope_format("%s/%s", reader->data_folder, relative);
    char *target = scope_allocate(PATH_MAX, 1);
    bool follows = near && target && reader->is_own_folder && lstat(near, &status) != 0 &&
                   is_link(reader->file) && realpath(reader->file->path, target);
    return follows ? (*to_parent(target) ? target : "/") : reader->data_folder;
}

file_reader *open_external(const model_reader *reader, const char *relative, const char *name)
{
    if (!relative || !*relative)
        return fail_null(WK_ERROR_FORMAT, "the external data of \"%s\" has no location", name);
    if (!reader->data_folder)
        return fail_null(
            WK_ERROR_IO,
            "\"%s\" has external data in \"%s\", but the model is in memory; set data_folder", name,
            relative);
    char *folder = scope_allocate(PATH_MAX, 1), *path = scope_allocate(PATH_MAX, 1);
    const char *base = folder_of_data(reader, relative);
    const char *given = scope_format("%s/%s", base, relative);
    if (!folder || !path || !given)
        return NULL;
    bool leaves = *relative == '/' || climbs(relative);
    struct stat status = {0};
    if (!leaves && (!realpath(base, folder) || !realpath(given, path) || stat(path, &status) != 0))
        return fail_null(WK_ERROR_IO, "cannot read \"%s\", the external data of \"%s\": %s", given,
                         name, strerror(errno));
    if (leaves || !(lies_in(path, folder) || shares_cache_with(reader->file, path)))
        return fail_null(
            WK_ERROR_FORMAT,
            "the external data of \"%s\" is in \"%s\", which leads outside the model's folder",
            name, relative);
    if (!S_ISREG(status.st_mode))
        return fail_null(WK_ERROR_IO, "\"%s\", the external data of \"%s\", is not a regular file",
                         given, name);
    return file_open(path);
}
