/* The samples that `wick train` learns from. */
#ifndef CLI_TRAIN_DATASET_H
#define CLI_TRAIN_DATASET_H

#include "cli/train/settings.h"

#include <wick/data.h>

/* The data of one input, or of the target. */
typedef struct field {
    wk_tensor *values; /* NULL for images, which are read when they are needed */
    int batch_axis;    /* or NO_BATCH_AXIS */
} field;

/* Of an input that goes whole to each call, as only data without a target may have. */
enum {
    NO_BATCH_AXIS = -1
};

typedef struct dataset {
    field *fields; /* the model's inputs, and then the target */
    int64_t input_count;
    wk_tensor *training, *validation; /* the indices of the samples; the latter may be NULL */
    wk_names classes;                 /* if they have names */
    int64_t *labels;                  /* of the data's own classes, in the order of their names */
    wk_tensor *unscaled;              /* the features before they were standardized, or NULL */
    const char *preprocessing;        /* JSON, or NULL */

    wk_table *table;
    const int64_t *columns[2]; /* of the features and of the target */

    wk_image_folder *images;
    wk_image_opts image_opts; /* without augmentation */
    bool channels_last;
    wk_dtype pixel_dtype;
} dataset;

/* Opens --data for a model with these inputs. */
bool open_dataset(dataset *data, wk_onnx_value_infos inputs);

/* The inputs and then the target, if there is one, of the samples at `indices`. */
wk_tensors fetch_batch(const dataset *data, wk_tensor *indices, bool augmented);

/* Fails if a sample has another size than the model fixes. */
bool check_sample_shapes(const dataset *data, wk_onnx_value_infos inputs);

/* The size at which the model fixes its batch axes, or 0 if it fixes none, or them at several. */
int64_t declared_batch(const dataset *data, wk_onnx_value_infos inputs);

/* Writes the paths or the row numbers of the validation samples. */
void save_held_out(const dataset *data, const char *path);

/* The start of a sentence on a sample: its line, or else its index. */
const char *sample_name(const dataset *data, int64_t index);

/* A field's values as [samples, values of a sample]. */
wk_tensor *values_by_sample(const dataset *data, int64_t place, wk_tensor *values);

/* One reader for each kind of data. Each calls split_samples once it knows their number. */
void read_tensor_file(dataset *data, wk_onnx_value_infos inputs);
void read_csv_file(dataset *data, const wk_onnx_value_info *input);
void read_image_folder(dataset *data, const wk_onnx_value_info *input);
bool split_samples(dataset *data, int64_t count);
wk_tensors fetch_images(const dataset *data, wk_tensor *indices, bool augmented);

const char *column_name(const wk_table *table, int64_t column);

/* dataset_labels.c. Where a model has numerals for names of classes, labels are such names too. */
wk_tensor *read_named_labels(dataset *data, int64_t column);
bool has_numerals_for_classes(void);

/* recorded.c: what a model's metadata says. The numbers are "mean" or "std", or NULL if absent. */
void use_records(wk_metadata metadata);
void adopt_recorded_image_steps(void);
text_list recorded_features(void);
wk_tensor *recorded_numbers(const char *key, int64_t count);
wk_names recorded_classes(void); /* none if --classes replaces them */

/* Sets `classes` and `labels` for the names in the data: as recorded, or else in their order. */
bool number_classes(dataset *data, wk_names found);

/* `x` in the dtype of a model's input. An integer dtype must hold it exactly. `what` names it. */
wk_tensor *to_input_dtype(wk_tensor *x, wk_dtype dtype, const char *what);

#endif
