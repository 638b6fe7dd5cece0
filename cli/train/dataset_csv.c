/* A table with a row for each sample. */
#include "cli/train/dataset.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/json.h"

typedef struct columns {
    int64_t *items;
    int64_t count;
} columns;

static char delimiter_of(const char *text)
{
    if (same_text(text, "tab") || same_text(text, "\\t"))
        return '\t';
    if (same_text(text, "space"))
        return ' ';
    if (text && text[1])
        misuse("--delimiter takes one ASCII character, tab or space, not \"%s\"", text);
    return text ? *text : '\0';
}

static wk_table *read_table(bool allow_missing)
{
    wk_csv_header header = !settings.header                    ? WK_HEADER_DETECT
                           : same_text(settings.header, "yes") ? WK_HEADER_PRESENT
                                                               : WK_HEADER_ABSENT;
    return wk_read_csv(settings.data,
                       WK_OPTS(wk_csv_opts, .delimiter = delimiter_of(settings.delimiter),
                               .decimal = settings.decimal ? *settings.decimal : '\0',
                               .header = header, .skip_lines = settings.skip_lines,
                               .skip_footer = settings.skip_footer, .allow_missing = allow_missing,
                               .encoding = settings.encoding));
}

/* A column with no name goes by its number, from 1. */
static const char *column_name(const wk_table *table, int64_t column)
{
    const char *name = wk_table_column_name(table, column);
    return name && *name ? name : format("%" PRId64, column + 1);
}

static columns find_columns(const wk_table *table, text_list names)
{
    int64_t all = wk_table_column_count(table);
    columns found = {wk_handle_new((all + names.count) * sizeof(int64_t), NULL), 0};
    for (int i = 0; found.items && i < names.count; i++) {
        int64_t column = strtoll(names.items[i], NULL, 10) - 1;
        bool is_number =
            column >= 0 && column < all && same_text(column_name(table, column), names.items[i]);
        found.items[found.count++] =
            is_number ? column : wk_table_find_column(table, names.items[i]);
    }
    return found;
}

static bool includes(columns list, int64_t column)
{
    for (int64_t i = 0; i < list.count; i++)
        if (list.items[i] == column)
            return true;
    return false;
}

static wk_tensor *read_columns(const wk_table *table, columns list, wk_dtype dtype)
{
    return wk_table_columns(table, list.items, list.count, WK_OPTS(wk_tensor_opts, .dtype = dtype));
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Numbers the texts of a column in their byte order. */
static wk_tensor *read_named_labels(dataset *data, const wk_table *table, int64_t column)
{
    int64_t rows = wk_table_row_count(table), count = 0;
    const char **names = wk_handle_new(rows * sizeof *names, NULL);
    wk_tensor *result = wk_empty(WK_DIMS(rows), WK_OPTS(wk_tensor_opts, .dtype = WK_INT64));
    int64_t *labels = wk_data(result);
    if (!names || !labels)
        return NULL;
    for (int64_t row = 0; row < rows; row++) {
        if (!(names[row] = wk_table_text(table, row, column)))
            return NULL;
        if (!*names[row])
            reject("row %" PRId64 " of \"%s\" has no class", row + 1, settings.data);
    }
    qsort(names, rows, sizeof *names, compare_names);
    for (int64_t row = 0; row < rows; row++)
        if (count == 0 || !same_text(names[row], names[count - 1]))
            names[count++] = names[row];
    for (int64_t row = 0; row < rows; row++) {
        const char *name = wk_table_text(table, row, column);
        labels[row] =
            (const char **)bsearch(&name, names, count, sizeof *names, compare_names) - names;
    }
    data->classes = (wk_names){names, count};
    return result;
}

/* Whether a column that is not all numbers would be, but for cells such as NA. */
static bool has_only_gaps(int64_t column)
{
    wk_scope *scope = wk_scope_open();
    wk_table *table = read_table(true);
    bool is_numeric = wk_table_column(table, column, NULL) != NULL;
    if (wk_error() == WK_ERROR_FORMAT)
        wk_clear_error();
    wk_scope_close(scope);
    return is_numeric;
}

static wk_tensor *read_target(dataset *data, const wk_table *table, columns targets)
{
    if (!ok() || !is_classifying() || targets.count > 1)
        return read_columns(table, targets, WK_FLOAT64);
    wk_tensor *numbers = read_columns(table, targets, WK_FLOAT64);
    if (wk_error() != WK_ERROR_FORMAT)
        return numbers ? read_columns(table, targets, WK_INT64) : NULL;
    wk_clear_error();
    if (has_only_gaps(targets.items[0]))
        return read_columns(table, targets, WK_FLOAT64); /* for its error, which names the line */
    return read_named_labels(data, table, targets.items[0]);
}

static const char *numbers_json(wk_tensor *vector)
{
    const double *numbers = wk_const_data(wk_contiguous(vector));
    json_items list = {0};
    for (int64_t i = 0; numbers && i < wk_numel(vector); i++)
        json_add(&list, json_real(numbers[i]));
    return json_array(list);
}

/* Reads and scales the features, and records how. The validation rows have no part in the scale. */
static wk_tensor *read_features(dataset *data, const wk_table *table, columns features)
{
    wk_tensor *x = read_columns(table, features, WK_FLOAT64);
    wk_tensor *mean = recorded_numbers("mean", features.count), *std = NULL;
    if (mean) {
        std = recorded_numbers("std", features.count);
        x = wk_div(wk_sub(x, mean), std);
    } else if (settings.standardize) {
        wk_tensor *seen = wk_index_select(x, 0, data->training);
        wk_tensor *is_constant =
            wk_eq(wk_amax(seen, WK_DIMS(0), false), wk_amin(seen, WK_DIMS(0), false));
        mean = wk_mean(seen, WK_DIMS(0), false);
        std = wk_masked_fill(wk_std(seen, WK_DIMS(0), 0, false), is_constant, 1);
        data->unscaled = x;
        x = wk_div(wk_sub(x, mean), std);
    }
    json_items names = {0}, steps = {0};
    for (int64_t i = 0; i < features.count; i++)
        json_add(&names, json_text(column_name(table, features.items[i])));
    json_add_member(&steps, "features", json_array(names));
    if (mean) {
        json_add_member(&steps, "mean", numbers_json(mean));
        json_add_member(&steps, "std", numbers_json(std));
    }
    data->preprocessing = json_object(steps);
    return x;
}

static wk_tensor *fit_to_input(wk_tensor *x, const wk_onnx_value_info *input)
{
    wk_dims shape = input->shape.count > 0 ? input->shape : wk_shape(x);
    shape.items[0] = wk_size(x, 0);
    wk_tensor *converted = to_input_dtype(x, input->dtype, "the features");
    if (!ok())
        return NULL;
    wk_tensor *fitted = wk_reshape(converted, shape);
    if (!fitted) {
        wk_clear_error();
        reject("\"%s\" has %" PRId64
               " columns of features, but the model takes %s; choose them with --feature",
               settings.data, wk_size(x, 1), value_type_text(input));
    }
    return fitted;
}

static text_list target_names(const wk_table *table)
{
    static const char *usual[] = {"target"};
    bool has_usual = !settings.needs_no_target;
    for (int64_t column = 0; column < wk_table_column_count(table); column++)
        has_usual |= same_text(column_name(table, column), *usual);
    return settings.target.count ? settings.target : (text_list){usual, has_usual};
}

void read_csv_file(dataset *data, const wk_onnx_value_info *input)
{
    wk_table *table = read_table(false);
    if (!table || !split_samples(data, wk_table_row_count(table)))
        return;
    columns targets = find_columns(table, target_names(table));
    if (!ok()) {
        explain_failure("name the column to predict with --target: ", "");
        return;
    }
    text_list named = settings.features.count ? settings.features : recorded_features();
    columns features = find_columns(table, named);
    if (!ok())
        return;
    for (int64_t column = 0; !named.count && column < wk_table_column_count(table); column++)
        if (!includes(targets, column))
            features.items[features.count++] = column;
    if (features.count == 0)
        reject("\"%s\" has no column besides the target", settings.data);
    data->fields[0].values = fit_to_input(read_features(data, table, features), input);
    if (!settings.needs_no_target)
        data->fields[1].values = read_target(data, table, targets);
}
