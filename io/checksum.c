#include "io/checksum.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include "io/elements.h"
#include "libtensor/base/scope.h"
#include "libtensor/tensor/dims.h"

uint64_t checksum_bytes(uint64_t hash, const void *bytes, size_t size)
{
    return XXH64(size ? bytes : "", size, hash);
}

static uint64_t hash_texts(const char *first, const char *second)
{
    return checksum_bytes(checksum_bytes(0, first, strlen(first)), second, strlen(second));
}

static uint64_t hash_tensor(wk_named_tensor item)
{
    const wk_tensor *x = item.tensor;
    uint64_t hash = hash_texts(item.name, safetensors_dtype_names[x->dtype]);
    hash = checksum_bytes(hash, x->sizes, (size_t)x->rank * sizeof(int64_t));
    wk_scope *scope = wk_scope_open();
    const wk_tensor *stored = as_stored(x);
    if (stored)
        hash = checksum_bytes(hash, stored->data, (size_t)(x->numel * element_size(x)));
    wk_scope_close(scope);
    return hash;
}

const char *checksum_of(safetensors_contents contents)
{
    uint64_t sum = 0;
    for (int64_t i = 0; i < contents.metadata.count && !failed(); i++) {
        wk_metadata_entry item = contents.metadata.items[i];
        if (strcmp(item.key, CHECKSUM_KEY) != 0)
            sum += hash_texts(item.key, item.value);
    }
    for (int64_t i = 0; i < contents.tensors.count && !failed(); i++)
        sum += hash_tensor(contents.tensors.items[i]);
    return failed() ? NULL : scope_format("%016" PRIx64, sum);
}
