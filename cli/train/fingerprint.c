#include "cli/train/fingerprint.h"

#include <stdio.h>
#include <string.h>

/* The shift carries a word's high bits, such as a sign, down to where the next product spreads
 * them. */
static uint64_t with_word(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ hash >> 29;
}

static uint64_t with_bytes(uint64_t hash, const void *bytes, size_t size)
{
    for (size_t done = 0; bytes && done < size; done += sizeof hash) {
        uint64_t word = 0;
        memcpy(&word, (const char *)bytes + done,
               size - done < sizeof word ? size - done : sizeof word);
        hash = with_word(hash, word);
    }
    return with_word(hash, size);
}

static uint64_t with_text(uint64_t hash, const char *text)
{
    return with_bytes(hash, text, strlen(text));
}

static uint64_t with_tensor(uint64_t hash, wk_tensor *x)
{
    wk_scope *scope = wk_scope_open();
    wk_dims shape = wk_shape(x);
    for (int i = 0; i < shape.count; i++)
        hash = with_word(hash, (uint64_t)shape.items[i]);
    hash = with_bytes(hash, wk_const_data(wk_contiguous(wk_to_device(wk_detach(x), WK_CPU))),
                      (size_t)wk_numel(x) * wk_dtype_size(wk_dtype_of(x)));
    wk_scope_close(scope);
    return hash;
}

/* A file that cannot be read is reported when its sample is needed. */
static uint64_t with_file(uint64_t hash, const char *path)
{
    FILE *file = fopen(path, "rb");
    if (!file)
        return hash;
    char block[1 << 14];
    while (!feof(file) && !ferror(file))
        hash = with_bytes(hash, block, fread(block, 1, sizeof block, file));
    fclose(file);
    return hash;
}

int64_t weights_fingerprint(wk_module *model)
{
    wk_scope *scope = wk_scope_open();
    wk_named_tensors state = wk_state_dict(model);
    uint64_t sum = 0;
    for (int64_t i = 0; i < state.count; i++)
        sum += with_tensor(with_text(0, state.items[i].name), state.items[i].tensor);
    wk_scope_close(scope);
    return (int64_t)sum;
}

int64_t file_fingerprint(const char *path)
{
    return (int64_t)with_file(0, path);
}

static uint64_t with_images(uint64_t hash, const wk_image_folder *images)
{
    for (int64_t i = 0; i < wk_image_folder_count(images); i++) {
        const char *path = wk_image_folder_path(images, i);
        const char *class_name = path + strlen(settings.data) + 1;
        hash = with_file(with_bytes(hash, class_name, strcspn(class_name, "/")), path);
    }
    return hash;
}

int64_t data_fingerprint(const dataset *data)
{
    if (data->images)
        return (int64_t)with_images(0, data->images);
    /* The last bits of standardized features may depend on the number of threads. */
    uint64_t hash = with_tensor(0, data->unscaled ? data->unscaled : data->fields[0].values);
    for (int64_t i = 1; i <= data->input_count; i++)
        hash = with_tensor(hash, data->fields[i].values);
    return (int64_t)hash;
}
