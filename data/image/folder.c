#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "data/image/picture.h"

enum {
    DEEPEST_FOLDER = 32, /* links can form a loop */
    LONGEST_LIST = 1500, /* bytes of an error's message, which leaves room for the cure */
    NO_CLASS = -1
};

typedef struct sample {
    size_t path; /* in `texts` */
    int64_t label;
} sample;

struct wk_image_folder {
    buffer *texts;
    buffer *samples;
    buffer *classes;  /* the size_t offsets of their names in `texts` */
    buffer *faults;   /* the same for a sentence on each file that was left out */
    wk_names skipped; /* those sentences, once `texts` has stopped growing */
    wk_image_opts options;
    double mean[RGB_CHANNELS], std[RGB_CHANNELS];
};

static void destroy_folder(void *self)
{
    wk_image_folder *folder = self;
    wk_release(folder->texts);
    wk_release(folder->samples);
    wk_release(folder->classes);
    wk_release(folder->faults);
    wk_release((void *)folder->skipped.items);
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

/* Not alphasort, whose order depends on the locale. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

static const listing *list_folder(const char *path)
{
    listing *list = wk_handle_new(sizeof *list, destroy_listing);
    if (list && (list->count = scandir(path, &list->entries, NULL, compare_names)) < 0)
        return fail_null(status_of_errno(), "cannot list \"%s\": %s", path, strerror(errno));
    return list;
}

static bool is_folder(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

/* Systems keep thumbnails, attributes and deleted files under these names. */
static bool belongs_to_a_system(const char *name)
{
    static const char *const patterns[] = {".trashed-*",
                                           ".pending-*",
                                           "__MACOSX",
                                           "@eaDir",
                                           "[#@][Rr]ecycle",
                                           "#snapshot",
                                           "@Recently-Snapshot",
                                           "$RECYCLE.BIN",
                                           "System Volume Information",
                                           "lost+found"};
    for (int i = 0; i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

static size_t store_text(wk_image_folder *folder, const char *text)
{
    size_t offset = folder->texts->size;
    buffer_append(folder->texts, text, strlen(text) + 1);
    return offset;
}

static void add_fault(wk_image_folder *folder, const picture *image)
{
    size_t offset = folder->texts->size;
    if (wk_error() == WK_ERROR_IO || wk_error() == WK_ERROR_FORMAT) {
        /* The file's bytes could not be read, and the message names it. */
        char message[LONGEST_LIST];
        snprintf(message, sizeof message, "%s", wk_error_message());
        wk_clear_error();
        store_text(folder, message);
    } else {
        buffer_format(folder->texts, "\"%s\" %s%c", image->path, image->fault, '\0');
    }
    buffer_append(folder->faults, &offset, sizeof offset);
}

/* Only decoding all of a file shows that it can be read. */
static void add_file(wk_image_folder *folder, const char *path, int64_t label)
{
    picture image = {.path = path, .check_only = true};
    if (!looks_like_image(&image))
        return;
    if (label == NO_CLASS)
        picture_refuse(&image, WK_ERROR_FORMAT, "is in no class's folder");
    wk_scope *scope = wk_scope_open();
    const char *call = wk_enter_call(NULL);
    bool readable = image.status == WK_OK && decode_for(&image, &folder->options);
    wk_leave_call(call);
    if (readable)
        buffer_append(folder->samples, &(sample){store_text(folder, path), label}, sizeof(sample));
    else
        add_fault(folder, &image);
    wk_scope_close(scope);
}

static int64_t add_class(wk_image_folder *folder, const char *name)
{
    buffer_append(folder->classes, &(size_t){store_text(folder, name)}, sizeof(size_t));
    return BUFFER_COUNT(folder->classes, size_t) - 1;
}

/* `path` grows and shrinks as the walk goes, and ends as it began. Hidden folders belong to tools,
 * which keep thumbnails and copies in them. */
static void walk(wk_image_folder *folder, buffer *path, int64_t label, int depth)
{
    if (depth > DEEPEST_FOLDER) {
        wk_fail(WK_ERROR_IO, "folders nest more than %d deep, maybe through a link, at \"%s\"",
                DEEPEST_FOLDER, path->bytes);
        return;
    }
    wk_scope *scope = wk_scope_open();
    const listing *list = failed() ? NULL : list_folder(path->bytes);
    size_t length = path->size;
    for (int i = 0; list && i < list->count; i++) {
        const char *name = list->entries[i]->d_name;
        if (belongs_to_a_system(name))
            continue;
        if (!buffer_format(path, "/%s", name))
            break;
        if (!is_folder(path->bytes))
            add_file(folder, path->bytes, label);
        else if (name[0] != '.' && label == NO_CLASS)
            walk(folder, path, add_class(folder, name), 0);
        else if (name[0] != '.')
            walk(folder, path, label, depth + 1);
        buffer_truncate(path, length);
    }
    wk_scope_close(scope);
}

static bool add_classes(wk_image_folder *folder, const char *root)
{
    buffer *path = buffer_new();
    if (path && buffer_append(path, root, strlen(root)))
        walk(folder, path, folder->options.unlabelled ? add_class(folder, "") : NO_CLASS, 0);
    if (folder->classes->size == 0)
        wk_fail(WK_ERROR_FORMAT, "\"%s\" has no folders; it needs one for each class", root);
    return !failed();
}

static bool list_skipped(wk_image_folder *folder)
{
    int64_t count = BUFFER_COUNT(folder->faults, size_t);
    const char **texts = wk_keep(data_allocate(count, sizeof *texts));
    if (!texts)
        return false;
    for (int64_t i = 0; i < count; i++)
        texts[i] = folder->texts->bytes + BUFFER_ITEMS(folder->faults, size_t)[i];
    folder->skipped = (wk_names){texts, count};
    return true;
}

/* The number of files that were left out, and as many of their faults as a message holds. */
static const char *describe_skipped(wk_names faults)
{
    buffer *text = buffer_new();
    if (!text)
        return "";
    buffer_format(text, "%" PRId64 " image file%s cannot be used", faults.count,
                  faults.count == 1 ? "" : "s");
    int64_t named = 0;
    for (; named < faults.count && text->size + strlen(faults.items[named]) < LONGEST_LIST; named++)
        buffer_format(text, "%s %s", named ? ";" : ":", faults.items[named]);
    if (named < faults.count)
        buffer_format(text, "; and %" PRId64 " more", faults.count - named);
    return text->bytes;
}

/* Or the number of classes, if none is empty. Samples are in the order of their labels. */
static int64_t first_empty_class(const wk_image_folder *folder)
{
    int64_t label = 0;
    for (int64_t i = 0; i < BUFFER_COUNT(folder->samples, sample); i++)
        label += BUFFER_ITEMS(folder->samples, sample)[i].label == label;
    return label;
}

static void check_complete(const wk_image_folder *folder, const char *root)
{
    int64_t empty = first_empty_class(folder);
    bool any_skipped = folder->skipped.count > 0;
    if (folder->options.unlabelled && empty == 0 && !any_skipped)
        wk_fail(WK_ERROR_FORMAT, "\"%s\" holds no images", root);
    else if (empty < wk_image_folder_class_count(folder))
        wk_fail(
            WK_ERROR_FORMAT,
            "the class \"%s/%s\" has no image that can be used; give it one, or move it out%s%s",
            root, wk_image_folder_class_name(folder, empty), any_skipped ? ". " : "",
            any_skipped ? describe_skipped(folder->skipped) : "");
    else if (any_skipped && !folder->options.skip_unreadable)
        wk_fail(WK_ERROR_FORMAT,
                "%s. Repair or remove such files, or set `skip_unreadable`, and "
                "wk_image_folder_skipped lists them all",
                describe_skipped(folder->skipped));
}

static wk_image_folder *folder_new(const wk_image_opts *options)
{
    wk_image_folder *folder = wk_handle_new_of("wk_image_folder", sizeof *folder, destroy_folder);
    if (!folder)
        return NULL;
    folder->texts = wk_keep(buffer_new());
    folder->samples = wk_keep(buffer_new());
    folder->classes = wk_keep(buffer_new());
    folder->faults = wk_keep(buffer_new());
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
    if (folder && add_classes(folder, path) && list_skipped(folder))
        check_complete(folder, path);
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

int64_t wk_image_folder_label(const wk_image_folder *folder, int64_t index)
{
    API_CALL;
    return wk_image_folder_path(folder, index) ? BUFFER_ITEMS(folder->samples, sample)[index].label
                                               : -1;
}

wk_names wk_image_folder_skipped(const wk_image_folder *folder)
{
    API_CALL;
    return PRESENT(folder) ? folder->skipped : (wk_names){0};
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
