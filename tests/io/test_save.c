#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/support/test.h"

static wk_named_tensors two_tensors(void)
{
    static wk_named_tensor items[2];
    items[0] = (wk_named_tensor){"weight", wk_t(FLOATS(WK_DIMS(2, 3), 1, 2, 3, 4, 5, 6))};
    items[1] = (wk_named_tensor){"steps/done", INTEGERS(WK_NO_DIMS, 7)};
    return (wk_named_tensors){items, 2};
}

static wk_checkpoint *full_checkpoint(wk_named_tensors state)
{
    wk_checkpoint *checkpoint = wk_checkpoint_new();
    wk_checkpoint_put(checkpoint, "model", state);
    wk_checkpoint_put(checkpoint, "optimizer", (wk_named_tensors){0});
    wk_checkpoint_put_tensor(checkpoint, "mode", wk_scalar_int(1));
    wk_checkpoint_put_tensor(checkpoint, "mode", wk_scalar_int(INT64_MAX));
    wk_checkpoint_put_text(checkpoint, "note", "größe \"2\"");
    return checkpoint;
}

TEST(a_checkpoint_gives_back_each_kind_of_entry)
{
    const char *path = temporary_path("run.checkpoint");
    wk_checkpoint_save(full_checkpoint(two_tensors()), path);
    wk_checkpoint *loaded = wk_checkpoint_load(path);
    wk_named_tensors model = wk_checkpoint_get(loaded, "model");
    ASSERT_OK();
    ck_assert_int_eq(model.count, 2);
    ck_assert_str_eq(model.items[1].name, "steps/done");
    ASSERT_VALUES(model.items[0].tensor, 1, 4, 2, 5, 3, 6);
    ck_assert_int_eq(wk_checkpoint_get(loaded, "optimizer").count, 0);
    ck_assert_int_eq(wk_item_int(wk_checkpoint_get_tensor(loaded, "mode")), INT64_MAX);
    ck_assert_str_eq(wk_checkpoint_get_text(loaded, "note"), "größe \"2\"");
    ck_assert(wk_checkpoint_has(loaded, "note") && !wk_checkpoint_has(loaded, "mod"));
    ASSERT_OK();
    wk_checkpoint_get(loaded, "note");
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "no state \"note\"; it has the state \"model\", ");
    wk_checkpoint_put_text(loaded, "a/b", "");
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "slash");
}

TEST(a_checkpoint_needs_a_known_version)
{
    const char *path = temporary_path("run.checkpoint");
    wk_save_safetensors(two_tensors(), path, NULL);
    ck_assert_ptr_null(wk_checkpoint_load(path));
    ASSERT_ERROR(WK_ERROR_FORMAT, "is not a checkpoint");
    wk_metadata newer = {&(wk_metadata_entry){"wick_checkpoint", "3"}, 1};
    wk_save_safetensors(two_tensors(), path, WK_OPTS(wk_save_opts, .metadata = newer));
    ck_assert_ptr_null(wk_checkpoint_load(path));
    ASSERT_ERROR(WK_ERROR_UNSUPPORTED, "format version 3");
}

static wk_checkpoint *load_with_entries(const char *first, const char *second)
{
    const char *path = temporary_path("run.checkpoint");
    const wk_metadata_entry items[] = {{"wick_checkpoint", "1"}, {first, ""}, {second, ""}};
    wk_metadata metadata = {items, 3};
    wk_save_safetensors(two_tensors(), path, WK_OPTS(wk_save_opts, .metadata = metadata));
    return wk_checkpoint_load(path);
}

TEST(the_entries_of_a_checkpoint_must_be_distinct_and_complete)
{
    ck_assert_ptr_null(load_with_entries("state/steps", "text/steps"));
    ASSERT_ERROR(WK_ERROR_FORMAT, "two entries named \"steps\"");
    ck_assert_ptr_null(load_with_entries("state/steps", "text/a/b"));
    ASSERT_ERROR(WK_ERROR_FORMAT, "the invalid name \"a/b\"");
    ck_assert_ptr_null(load_with_entries("tensor/steps", "tensor/weight"));
    ASSERT_ERROR(WK_ERROR_FORMAT, "lacks its tensor \"steps\"");
}

TEST(tensors_find_their_entries_among_many)
{
    enum {
        COUNT = 300
    };
    char name[16];
    wk_checkpoint *saved = wk_checkpoint_new();
    for (int i = 0; i < COUNT; i++) {
        snprintf(name, sizeof name, "%d", i * 7 % COUNT);
        wk_named_tensor items[] = {{"z", wk_scalar_int(i * 7 % COUNT)}, {"a", wk_scalar_int(-1)}};
        wk_checkpoint_put(saved, name, (wk_named_tensors){items, 2});
    }
    wk_checkpoint_save(saved, temporary_path("run.checkpoint"));
    wk_checkpoint *loaded = wk_checkpoint_load(temporary_path("run.checkpoint"));
    for (int i = 0; i < COUNT; i++) {
        snprintf(name, sizeof name, "%d", i);
        wk_named_tensors state = wk_checkpoint_get(loaded, name);
        ck_assert_int_eq(state.count, 2);
        ck_assert_int_eq(wk_item_int(state.items[0].tensor), i);
    }
}

TEST(a_failed_save_leaves_the_old_file)
{
    const char *path = temporary_path("weights.safetensors");
    wk_save_safetensors(two_tensors(), path, NULL);
    wk_named_tensor twice[] = {{"a", wk_scalar(1)}, {"a", wk_scalar(2)}};
    wk_save_safetensors((wk_named_tensors){twice, 2}, path, NULL);
    ck_assert_int_eq(wk_save_safetensors((wk_named_tensors){0}, path, NULL), WK_ERROR_ARGUMENT);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "\"a\" is used twice");
    wk_save_safetensors((wk_named_tensors){&(wk_named_tensor){"\xff", wk_scalar(1)}, 1}, path,
                        NULL);
    ASSERT_ERROR(WK_ERROR_ARGUMENT, "UTF-8");
    ck_assert_int_eq(wk_load_safetensors(path, NULL).count, 2);
}

static long size_of_file(const char *path)
{
    FILE *stream = fopen(path, "rb");
    ck_assert(stream && fseek(stream, 0, SEEK_END) == 0);
    long size = ftell(stream);
    fclose(stream);
    return size;
}

static void save_either(bool npy, const char *path)
{
    if (npy)
        wk_save_npy(two_tensors().items[0].tensor, path);
    else
        wk_checkpoint_save(full_checkpoint(two_tensors()), path);
    ASSERT_OK();
}

static bool load_either(bool npy, const char *path)
{
    wk_scope *scope = wk_scope_open();
    bool loaded = npy ? wk_load_npy(path, NULL) != NULL : wk_checkpoint_load(path) != NULL;
    wk_scope_close(scope);
    return loaded;
}

LOOP_TEST(a_file_cut_anywhere_is_refused, 2)
{
    const char *path = temporary_path("cut");
    save_either(_i, path);
    for (long size = size_of_file(path) - 1; size >= 0; size--) {
        ck_assert_int_eq(truncate(path, size), 0);
        ck_assert(!load_either(_i, path));
        ASSERT_ERROR(WK_ERROR_FORMAT, size > 8 ? "cut short" : path);
    }
}

LOOP_TEST(a_damaged_byte_loads_or_fails_cleanly, 2)
{
    const char *path = temporary_path("damaged");
    save_either(_i, path);
    long size = size_of_file(path);
    FILE *stream = fopen(path, "r+b");
    for (long place = 0; place < size; place++) {
        char original;
        ck_assert_int_eq(pread(fileno(stream), &original, 1, place), 1);
        for (const char *byte = "9-/\"\xff"; *byte; byte++) {
            ck_assert_int_eq(pwrite(fileno(stream), byte, 1, place), 1);
            bool loaded = load_either(_i, path);
            ck_assert(loaded == (wk_error() == WK_OK));
            wk_clear_error();
        }
        ck_assert_int_eq(pwrite(fileno(stream), &original, 1, place), 1);
    }
    fclose(stream);
}

TEST(each_flipped_bit_of_a_checkpoint_is_refused)
{
    const char *path = temporary_path("flipped");
    wk_checkpoint *saved = wk_checkpoint_new();
    wk_checkpoint_put_tensor(saved, "steps", wk_scalar_int(7));
    wk_checkpoint_put_tensor(saved, "empty", wk_zeros(WK_DIMS(0, 2), NULL));
    wk_checkpoint_put_text(saved, "note", "text");
    wk_checkpoint_save(saved, path);
    FILE *stream = fopen(path, "r+b");
    for (long bit = 0, end = 8 * size_of_file(path); bit < end; bit++) {
        unsigned char byte;
        ck_assert_int_eq(pread(fileno(stream), &byte, 1, bit / 8), 1);
        ck_assert_int_eq(pwrite(fileno(stream), &(unsigned char){byte ^ 1 << bit % 8}, 1, bit / 8),
                         1);
        ck_assert_msg(!wk_checkpoint_load(path), "bit %ld went unnoticed", bit);
        wk_clear_error();
        ck_assert_int_eq(pwrite(fileno(stream), &byte, 1, bit / 8), 1);
    }
    fclose(stream);
    ck_assert(wk_checkpoint_load(path));
}

TEST(a_checksum_is_checked_whatever_the_version_says)
{
    const char *path = temporary_path("file");
    wk_metadata_entry items[] = {{"wick_checkpoint", "1"}, {"wick_checksum", "0123456789abcdef"}};
    wk_metadata metadata = {items, 2};
    wk_save_safetensors(two_tensors(), path, WK_OPTS(wk_save_opts, .metadata = metadata));
    wk_checkpoint_load(path);
    ASSERT_ERROR(WK_ERROR_FORMAT, "checksum does not match");
}

TEST(a_checkpoint_of_views_and_odd_bools_loads)
{
    const char *path = temporary_path("file");
    wk_tensor *flags = wk_zeros(WK_DIMS(2), WK_OPTS(wk_tensor_opts, .dtype = WK_BOOL));
    *(unsigned char *)wk_data(flags) = 255;
    wk_checkpoint *saved = wk_checkpoint_new();
    wk_checkpoint_put_tensor(saved, "flags", flags);
    wk_checkpoint_put_tensor(saved, "view", wk_t(FLOATS(WK_DIMS(2, 2), 1, 2, 3, 4)));
    wk_checkpoint_save(saved, path);
    ASSERT_VALUES(wk_checkpoint_get_tensor(wk_checkpoint_load(path), "flags"), 1, 0);
    ASSERT_VALUES(wk_checkpoint_get_tensor(wk_checkpoint_load(path), "view"), 1, 3, 2, 4);
}

typedef struct round_trip {
    const char *path;
    wk_named_tensors state;
} round_trip;

static void save_and_load(void *context)
{
    const round_trip *trip = context;
    wk_checkpoint_save(full_checkpoint(trip->state), trip->path);
    wk_checkpoint_get(wk_checkpoint_load(trip->path), "model");
    wk_load_safetensors(trip->path, WK_OPTS(wk_load_opts, .floating_dtype = WK_FLOAT64));
    wk_save_npy(trip->state.items[0].tensor, trip->path);
    wk_load_npy(trip->path, NULL);
}

TEST(saving_and_loading_survive_each_failed_allocation)
{
    round_trip trip = {temporary_path("file"), two_tensors()};
    ck_assert_int_gt(fail_each_allocation(save_and_load, &trip), 20);
}

static void load_metadata(void *path)
{
    wk_metadata metadata = wk_safetensors_metadata(path);
    ck_assert(wk_error() != WK_OK || strspn(metadata.items[0].value, "\n") == 99999);
}

/* The parser's own buffer grows for a long text with escapes. */
TEST(parsing_survives_each_failed_allocation)
{
    static char lines[100000];
    wk_metadata_entry entry = {"lines", memset(lines, '\n', sizeof lines - 1)};
    const char *path = temporary_path("file");
    wk_metadata metadata = {&entry, 1};
    wk_save_safetensors(two_tensors(), path, WK_OPTS(wk_save_opts, .metadata = metadata));
    ck_assert_int_gt(fail_each_allocation(load_metadata, (void *)path), 10);
}

TEST(a_file_without_metadata_gives_an_empty_list)
{
    const char *path = temporary_path("plain.safetensors");
    wk_save_safetensors(wk_state_dict(wk_nn_linear(1, 1, NULL)), path, NULL);
    wk_metadata metadata = wk_safetensors_metadata(path);
    ck_assert(metadata.items && metadata.count == 0);
}

TEST(a_header_of_no_bytes_is_an_error)
{
    const char *path = temporary_path("zeros.safetensors");
    wk_file *file = wk_file_create(path);
    wk_file_write(file, (char[64]){[8] = '{'}, 64);
    wk_file_commit(file);
    ck_assert(!wk_load_safetensors(path, NULL).items);
    ASSERT_ERROR(WK_ERROR_FORMAT, "it ends too early");
}
