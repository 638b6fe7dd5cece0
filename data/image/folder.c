#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "data/image/picture.h"

enum {
    DEEPEST_FOLDER = 32 /* links can form a loop */
};

typedef struct sample {
    size_t path; /* in `texts` */
    int64_t label;
} sample;

struct wk_image_folder {
    buffer *texts;
    buffer *samples;
    buffer *classes; /* the size_t offsets of their names in `texts` */
    wk_image_opts options;
    double mean[RGB_CHANNELS], std[RGB_CHANNELS];
};

static void destroy_folder(void *self)
{
    wk_image_folder *folder = self;
    wk_release(folder->texts);
    wk_release(folder->samples);
    wk_release(folder->classes);
}

typedef struct listing {
    struct dirent **entries;
    int count;
} listing;

static void destroy_listing(void *self)
{
    listing *list = self;
    for (int i = 0; i < list->count; i++)
        free(list->entries[i]);
    free(list->entries);
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

/* Not alphasort, whose order depends on the locale. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static const listing *list_folder(const char *path)
{
    listing *list = wk_handle_new(sizeof *list, destroy_listing);
    if (list && (list->count = scandir(path, &list->entries, is_visible, compare_names)) < 0)
        return fail_null(WK_ERROR_IO, "cannot list \"%s\": %s", path, strerror(errno));
    return list;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

static bool is_image_name(const char *name)
{
    const char *ending = strrchr(name, '.');
    return ending && (strcasecmp(ending, ".png") == 0 || strcasecmp(ending, ".jpg") == 0 ||
                      strcasecmp(ending, ".jpeg") == 0);
}

static size_t store_text(wk_image_folder *folder, const char *text)
{
    size_t offset = folder->texts->size;
    buffer_append(folder->texts, text, strlen(text) + 1);
    return offset;
}

/* `path` grows and shrinks as the walk goes, and ends as it began. */
static void add_images(wk_image_folder *folder, buffer *path, int64_t label, int depth)
{
    if (depth > DEEPEST_FOLDER) {
        wk_fail(WK_ERROR_IO, "folders nest more than %d deep, maybe through a link, at \"%s\"",
                DEEPEST_FOLDER, path->bytes);
        return;
    }
    wk_scope *scope = wk_scope_open();
    const listing *list = list_folder(path->bytes);
    size_t length = path->size;
    for (int i = 0; list && i < list->count; i++) {
        const char *name = list->entries[i]->d_name;
        if (!buffer_format(path, "/%s", name))
            break;
        if (is_folder(path->bytes))
            add_images(folder, path, label, depth + 1);
        else if (is_image_name(name))
            buffer_append(folder->samples, &(sample){store_text(folder, path->bytes), label},
                          sizeof(sample));
        buffer_truncate(path, length);
    }
    wk_scope_close(scope);
}

static void add_class(wk_image_folder *folder, buffer *path, const char *name)
{
    size_t before = folder->samples->size;
    add_images(folder, path, BUFFER_COUNT(folder->classes, size_t), 0);
    if (folder->samples->size == before)
        wk_fail(WK_ERROR_FORMAT, "the class \"%s\" has no PNG or JPEG file", path->bytes);
    buffer_append(folder->classes, &(size_t){store_text(folder, name)}, sizeof(size_t));
}

static void add_classes(wk_image_folder *folder, const char *root)
{
    const listing *list = list_folder(root);
    buffer *path = buffer_new();
    for (int i = 0; list && path && i < list->count; i++) {
        const char *name = list->entries[i]->d_name;
        buffer_truncate(path, 0);
        if (buffer_format(path, "%s/%s", root, name) && is_folder(path->bytes))
            add_class(folder, path, name);
    }
    if (folder->classes->size == 0)
        wk_fail(WK_ERROR_FORMAT, "\"%s\" has no folders; it needs one for each class", root);
}

static wk_image_folder *folder_new(const wk_image_opts *options)
{
    wk_image_folder *folder = wk_handle_new(sizeof *folder, destroy_folder);
    if (!folder)
        return NULL;
    folder->texts = wk_keep(buffer_new());
    folder->samples = wk_keep(buffer_new());
    folder->classes = wk_keep(buffer_new());
    folder->options = *options;
    size_t size = (size_t)channels_of(options->color) * sizeof(double);
    if (options->mean)
        folder->options.mean = memcpy(folder->mean, options->mean, size);
    if (options->std)
        folder->options.std = memcpy(folder->std, options->std, size);
    return failed() ? NULL : folder;
}

wk_image_folder *wk_image_folder_open(const char *path, const wk_image_opts *opts)
{
    API_CALL;
    wk_image_opts options = read_image_opts(opts);
    if (!READY(path))
        return NULL;
    wk_scope *scope = wk_scope_open();
    wk_image_folder *folder = folder_new(&options);
    if (folder)
        add_classes(folder, path);
    return wk_scope_return(scope, failed() ? NULL : folder);
}

int64_t wk_image_folder_count(const wk_image_folder *folder)
{
    API_CALL;
    return PRESENT(folder) ? BUFFER_COUNT(folder->samples, sample) : -1;
}

int64_t wk_image_folder_class_count(const wk_image_folder *folder)
{
    API_CALL;
    return PRESENT(folder) ? BUFFER_COUNT(folder->classes, size_t) : -1;
}

const char *wk_image_folder_class_name(const wk_image_folder *folder, int64_t label)
{
    API_CALL;
    if (!PRESENT(folder) || !check_index(label, wk_image_folder_class_count(folder), "class"))
        return NULL;
    return folder->texts->bytes + BUFFER_ITEMS(folder->classes, size_t)[label];
}

const char *wk_image_folder_path(const wk_image_folder *folder, int64_t index)
{
    API_CALL;
    if (!PRESENT(folder) || !check_index(index, wk_image_folder_count(folder), "image"))
        return NULL;
    return folder->texts->bytes + BUFFER_ITEMS(folder->samples, sample)[index].path;
}

wk_tensors wk_image_folder_sample(const wk_image_folder *folder, int64_t index)
{
    API_CALL;
    const char *path = wk_image_folder_path(folder, index);
    if (!path)
        return (wk_tensors){0};
    wk_tensor *image = wk_read_image(path, &folder->options);
    const int64_t *label = &BUFFER_ITEMS(folder->samples, sample)[index].label;
    return WK_TENSORS(image, wk_from_array(label, WK_INT64, WK_NO_DIMS, NULL));
}

static wk_tensors read_sample(int64_t index, void *folder)
{
    return wk_image_folder_sample(folder, index);
}

wk_loader *wk_loader_from_image_folder(wk_image_folder *folder, int64_t batch_size,
                                       const wk_loader_opts *opts)
{
    API_CALL;
    return wk_loader_from_function(wk_image_folder_count(folder), read_sample, wk_keep(folder),
                                   wk_release, batch_size, opts);
}
