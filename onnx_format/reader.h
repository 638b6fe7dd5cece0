/* Reading an ONNX file that cannot be trusted.
 *
 * protobuf-c recurses without limit, cuts names at a NUL, and copies every byte field. So it never
 * sees the file, only an outline that was checked while it was copied, and in which the elements of
 * tensors are replaced by their places. They are read later, straight into their tensors. */
#ifndef ONNX_FORMAT_READER_H
#define ONNX_FORMAT_READER_H

#include "libtensor/base/memory.h"
#include "libtensor/os/file_read.h"
#include "onnx.pb-c.h"
#include "onnx_format/onnx_graph.h"

/* The elements of the large tensors of a model that never leaves memory, where they lie. Its bytes
 * list each as external data, whose offset is its place here. So no limit of 2 GB applies. */
typedef struct loose_tensors {
    LIST_OF(ProtobufCBinaryData) elements;
    bool are_lent; /* they outlive the tensors that are read, which are never written: no copy */
} loose_tensors;

typedef struct model_reader {
    const file_reader *file;
    const char *data_folder; /* NULL if external data is not allowed */
    int max_depth;           /* of graphs within the main one */
    int64_t max_bytes;
    int64_t used_bytes;
    bool is_own_folder;         /* the data folder is the model's, not one that the user chose */
    const loose_tensors *loose; /* or NULL */
} model_reader;

/* Whether its first byte can start a field of a model. */
bool starts_as_model(const file_reader *file);

/* What a tensor's raw_data holds once it is read. */
typedef struct stored_span {
    int64_t offset, size;
    wk_dtype dtype; /* WK_INFER_DTYPE for raw bytes */
} stored_span;

/* The model, in `memory`. Its byte strings end with a NUL. */
const WkOnnx__Model *read_model(model_reader *reader, arena *memory);

/* Such byte strings as the file has them, in `memory`. */
ProtobufCBinaryData *without_terminators(arena *memory, const ProtobufCBinaryData *texts,
                                         size_t count);

/* Counts memory that the file asks for against the limit. */
bool charge_bytes(model_reader *reader, int64_t count, int64_t item_size);

/* A tensor of the current scope. `name` is for messages. */
wk_tensor *read_tensor(model_reader *reader, const WkOnnx__Tensor *stored, const char *name);
wk_tensor *read_sparse_tensor(model_reader *reader, const WkOnnx__SparseTensor *stored,
                              const char *name);

/* Tensors of these types are read with a byte for each element. */
enum {
    ONNX_UINT4 = 21,
    ONNX_INT4 = 22
};

static inline bool is_nibble_type(int64_t code)
{
    return code == ONNX_UINT4 || code == ONNX_INT4;
}

/* The dtype in which tensors of an element type are read, or WK_INFER_DTYPE. */
wk_dtype dtype_to_read(int64_t code);

/* The name of an element type by its number in ONNX, also where wick lacks it. */
const char *onnx_dtype_name(int64_t code);

static inline const char *text_or_empty(const char *text)
{
    return text ? text : "";
}

#endif
