/* The targets for safetensors, npy and IDX files. */
#include <string.h>

#include "tests/fuzz/fuzz.h"

enum {
    NPY_VERSION_OFFSET = 6,
    NPY_LENGTH_OFFSET = 8
};

static wk_tensor *example(wk_dtype dtype, int rank)
{
    const wk_dims shapes[] = {WK_NO_DIMS, WK_DIMS(3), WK_DIMS(2, 0), WK_DIMS(2, 1, 3)};
    return wk_to(wk_randint(0, 100, shapes[rank % COUNT_OF(shapes)], NULL), dtype);
}

static void write_safetensors_seeds(void)
{
    const wk_metadata_entry texts[] = {{"format", "pt"}, {"caf\xc3\xa9", "a \"b\"\n\x01"}};
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_FLOAT64; dtype++) {
        const wk_named_tensor items[] = {{"a", example(dtype, (int)dtype)},
                                         {"b.weight", example(WK_FLOAT64 - dtype, 3)}};
        wk_metadata metadata = {texts, dtype % 3};
        wk_save_safetensors((wk_named_tensors){items, 1 + dtype % 2}, next_seed_path(),
                            WK_OPTS(wk_save_opts, .metadata = metadata));
    }
}

static void run_safetensors(const uint8_t *bytes, size_t size)
{
    const char *path = as_file(bytes, size);
    wk_named_tensors stored = wk_load_safetensors(path, NULL);
    if (!succeeded(stored.items))
        return;
    wk_named_tensors converted =
        wk_load_safetensors(path, WK_OPTS(wk_load_opts, .floating_dtype = WK_BFLOAT16));
    REQUIRE(converted.count == stored.count);
    for (int64_t i = 0; i < stored.count; i++) {
        REQUIRE(strcmp(stored.items[i].name, converted.items[i].name) == 0);
        touch(stored.items[i].tensor);
        touch(converted.items[i].tensor);
    }
    REQUIRE(wk_safetensors_metadata(path).items);
}

static size_t mutate_safetensors(uint8_t *bytes, size_t size, size_t room)
{
    return mutate_with_header(bytes, size, room, 0, sizeof(uint64_t));
}

const fuzz_target safetensors_target = {"safetensors", write_safetensors_seeds, run_safetensors,
                                        .mutate = mutate_safetensors};

static void write_npy_seeds(void)
{
    static const char other_orders[] =
        "\x93NUMPY\2\0\x3b\0\0\0{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3L), }"
        "aabbccddeeff";
    write_seed(other_orders, sizeof other_orders - 1);
    for (wk_dtype dtype = WK_BOOL; dtype <= WK_FLOAT64; dtype++) {
        if (dtype != WK_BFLOAT16)
            wk_save_npy(example(dtype, (int)dtype), next_seed_path());
    }
}

static void run_npy(const uint8_t *bytes, size_t size)
{
    const char *path = as_file(bytes, size);
    wk_tensor *x = wk_load_npy(path, NULL);
    if (!succeeded(x))
        return;
    REQUIRE(wk_is_contiguous(x) && (size_t)wk_numel(x) * wk_dtype_size(wk_dtype_of(x)) < size);
    touch(x);
    touch(wk_load_npy(path, WK_OPTS(wk_load_opts, .floating_dtype = WK_FLOAT16)));
    REQUIRE(wk_to_string(x));
}

static size_t mutate_npy(uint8_t *bytes, size_t size, size_t room)
{
    bool first_version = size > NPY_VERSION_OFFSET && bytes[NPY_VERSION_OFFSET] == 1;
    return mutate_with_header(bytes, size, room, NPY_LENGTH_OFFSET, first_version ? 2 : 4);
}

const fuzz_target npy_target = {"npy", write_npy_seeds, run_npy, .mutate = mutate_npy};

static void write_idx_seeds(void)
{
    static const uint8_t widths[] = {[8] = 1, [9] = 1, [11] = 2, [12] = 4, [13] = 4, [14] = 8};
    for (int code = 0; code < COUNT_OF(widths); code++) {
        uint8_t file[64] = {0, 0, (uint8_t)code, 2, 0, 0, 0, 2, 0, 0, 0, 3, 1, 2, 3};
        size_t size = 12 + 6 * (size_t)widths[code];
        if (widths[code] > 0) {
            write_seed(file, size);
            write_gzipped_seed(file, size);
        }
    }
}

static void run_idx(const uint8_t *bytes, size_t size)
{
    wk_tensor *x = wk_read_idx(as_file(bytes, size));
    if (succeeded(x))
        touch(x);
}

const fuzz_target idx_target = {"idx", write_idx_seeds, run_idx, .mutate = LLVMFuzzerMutate};
