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
const char *column_name(const wk_table *table, int64_t column)
{
    const char *name = wk_table_column_name(table, column);
    return name && *name ? name : format("%" PRId64, column + 1);
}

static bool has_column(const wk_table *table, const char *name)
{
    for (int64_t column = 0; column < wk_table_column_count(table); column++)
        if (same_text(wk_table_column_name(table, column), name))
            return true;
    return false;
}

static columns find_columns(const wk_table *table, text_list names)
{
    int64_t all = wk_table_column_count(table);
    columns found = {wk_handle_new((all + names.count) * sizeof(int64_t), NULL), 0};
    for (int i = 0; found.items && i < names.count; i++) {
        int64_t column = strtoll(names.items[i], NULL, 10) - 1;
        bool is_number = column >= 0 && column < all &&
                         same_text(column_name(table, column), names.items[i]) &&
                         !has_column(table, names.items[i]);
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

static bool holds_names(const wk_table *table, columns targets)
{
    if (!ok() || !is_classifying() || targets.count > 1)
        return false;
    if (has_numerals_for_classes())
        return true;
    if (read_columns(table, targets, WK_FLOAT64) || wk_error() != WK_ERROR_FORMAT)
        return false;
    wk_clear_error();
    return !has_only_gaps(targets.items[0]);
}

static const char *numbers_json(wk_tensor *vector)
{
    const double *numbers = wk_const_data(wk_contiguous(vector));
    json_items list = {0};
    for (int64_t i = 0; numbers && i < wk_numel(vector); i++)
        json_add(&list, json_real(numbers[i]));
    return json_array(list);
}

/* Scales the features, and records how. The validation rows have no part in the scale. */
static wk_tensor *scale_features(dataset *data, wk_tensor *x, columns features)
{
    bool scales_anew = settings.standardize && !settings.needs_no_target;
    wk_tensor *mean = scales_anew ? NULL : recorded_numbers("mean", features.count), *std = NULL;
    if (mean) {
        std = recorded_numbers("std", features.count);
    } else if (settings.standardize) {
        wk_tensor *seen = wk_index_select(x, 0, data->training);
        wk_tensor *is_constant =
            wk_eq(wk_amax(seen, WK_DIMS(0), false), wk_amin(seen, WK_DIMS(0), false));
        mean = wk_mean(seen, WK_DIMS(0), false);
        std = wk_masked_fill(wk_std(seen, WK_DIMS(0), 0, false), is_constant, 1);
    }
    if (mean) {
        data->unscaled = x;
        x = wk_div(wk_sub(x, mean), std);
    }
    json_items names = {0}, steps = {0};
    for (int64_t i = 0; i < features.count; i++)
        json_add(&names, json_text(column_name(data->table, features.items[i])));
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
    bool has_usual = !settings.needs_no_target || has_column(table, *usual);
    return settings.target.count ? settings.target : (text_list){usual, has_usual};
}

/* pandas and R write an index first, with no name. pandas reads that back as "Unnamed: 0". */
static int64_t count_index_columns(const wk_table *table)
{
    for (int64_t column = 0; !settings.predates_records && column < wk_table_column_count(table);
         column++) {
        const char *name = wk_table_column_name(table, column);
        if (name && *name && strncmp(name, "Unnamed: ", strlen("Unnamed: ")) != 0)
            return column;
    }
    return 0;
}

static columns other_columns(const wk_table *table, columns targets, int64_t first)
{
    columns found = find_columns(table, (text_list){0});
    for (int64_t column = first; found.items && column < wk_table_column_count(table); column++)
        if (!includes(targets, column))
            found.items[found.count++] = column;
    return found;
}

static bool are_named(const wk_table *table, columns list, text_list names)
{
    bool same = list.count == names.count;
    for (int i = 0; same && i < names.count; i++)
        same = same_text(column_name(table, list.items[i]), names.items[i]);
    return same;
}

/* Names may repeat, so the usual columns are tried before a search. */
static columns find_recorded(const wk_table *table, text_list names, columns usual, columns targets)
{
    columns found = !ok() || are_named(table, usual, names) ? usual : find_columns(table, names);
    if (wk_error() == WK_ERROR_ARGUMENT)
        explain_failure("", ". The model was trained on that column; give --feature to use others");
    for (int64_t i = 0; i < targets.count && ok(); i++)
        if (includes(found, targets.items[i]))
            reject("the target \"%s\" is one of the model's features; give --feature to use others",
                   column_name(table, targets.items[i]));
    return found;
}

static columns find_features(const wk_table *table, columns targets)
{
    if (settings.features.count)
        return find_columns(table, settings.features);
    text_list recorded = recorded_features();
    int64_t first = count_index_columns(table);
    columns usual = other_columns(table, targets, first);
    if (!ok())
        return usual;
    if (recorded.count)
        return find_recorded(table, recorded, usual, targets);
    for (int64_t column = 0; column < first; column++)
        if (!includes(targets, column))
            note("leaving out column %" PRId64 ", which has no name, as an index; --feature can "
                 "choose it",
                 column + 1);
    if (usual.count == 0)
        reject("\"%s\" has no column besides the target", settings.data);
    return usual;
}

/* One call reads the features and a numeric target, so that they settle their decimal mark
 * together. */
static void read_numbers(dataset *data, columns features, columns targets,
                         const wk_onnx_value_info *input)
{
    int64_t count = features.count + targets.count;
    columns both = {wk_handle_new(count * sizeof(int64_t), NULL), count};
    for (int64_t i = 0; both.items && i < count; i++)
        both.items[i] = i < features.count ? features.items[i] : targets.items[i - features.count];
    wk_tensor *all = read_columns(data->table, both, WK_FLOAT64);
    wk_tensor *x = scale_features(data, wk_narrow(all, 1, 0, features.count), features);
    data->fields[0].values = x = fit_to_input(x, input);
    /* If the input's dtype cannot hold a value, reading in that dtype names the cell. */
    if (x && !data->unscaled && wk_item(wk_any(wk_isinf(x), WK_NO_DIMS, false)) > 0)
        read_columns(data->table, features, wk_dtype_of(x));
    if (targets.count == 1 && is_classifying())
        data->fields[1].values = read_columns(data->table, targets, WK_INT64);
    else if (targets.count)
        data->fields[1].values = wk_contiguous(wk_narrow(all, 1, features.count, targets.count));
}

void read_csv_file(dataset *data, const wk_onnx_value_info *input)
{
    wk_table *table = data->table = read_table(false);
    if (!table || !split_samples(data, wk_table_row_count(table)))
        return;
    text_list named = target_names(table);
    if (!ok())
        return;
    columns targets = find_columns(table, named);
    if (!ok()) {
        explain_failure("name the column to predict with --target: ", "");
        return;
    }
    columns features = find_features(table, targets);
    data->columns[0] = features.items;
    data->columns[1] = targets.items;
    bool has_names = holds_names(table, targets);
    if (ok())
        read_numbers(data, features, has_names || settings.needs_no_target ? (columns){0} : targets,
                     input);
    if (has_names && ok())
        data->fields[1].values = read_named_labels(data, targets.items[0]);
}
