/* The classes in a column of a table. */
#include "cli/train/dataset.h"

#include <string.h>

static bool is_numeral(const char *text)
{
    char *end;
    strtod(text, &end);
    return strpbrk(text, "0123456789") && !*end;
}

bool has_numerals_for_classes(void)
{
    wk_names classes = recorded_classes();
    for (int64_t i = 0; i < classes.count; i++)
        if (is_numeral(classes.items[i]))
            return true;
    return false;
}

/* As programs mark a gap, or spreadsheets an error. "none" and "-" are often classes. */
static bool marks_no_value(const char *text)
{
    return is_one_of(text, "NA|N/A|n/a|<NA>|NaN|nan|NULL|null|?|#N/A|#NV|#N/D") ||
           (*text == '#' && (ends_with(text, "!") || ends_with(text, "?")));
}

/* A stray word would be a class of its own, and would move the others' numbers. A model's record
 * leaves no such doubt. */
static bool check_names(const dataset *data, const char *const *names, int64_t rows)
{
    bool are_known = settings.predates_records || recorded_classes().count > 0;
    int64_t numerals = 0, word = -1;
    for (int64_t row = 0; row < rows; row++) {
        if (!*names[row])
            return reject("%s has no class; fill it in, or remove the row", sample_name(data, row));
        if (!are_known && marks_no_value(names[row]))
            return reject("%s has \"%s\" in place of a class; fill it in or remove the row, or "
                          "rename the class if it is one",
                          sample_name(data, row), names[row]);
        if (is_numeral(names[row]))
            numerals++;
        else if (word < 0)
            word = row;
    }
    return are_known || settings.classes || word < 0 || 2 * numerals <= rows ||
           reject("%s has the label \"%s\", where most are numbers; correct it, or give --classes "
                  "to take them all as names",
                  sample_name(data, word), names[word]);
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

wk_tensor *read_named_labels(dataset *data, int64_t column)
{
    int64_t rows = wk_table_row_count(data->table), count = 0;
    const char **names = wk_handle_new(rows * sizeof *names, NULL);
    wk_tensor *result = wk_empty(WK_DIMS(rows), WK_OPTS(wk_tensor_opts, .dtype = WK_INT64));
    int64_t *labels = wk_data(result);
    if (!names || !labels)
        return NULL;
    for (int64_t row = 0; row < rows; row++)
        if (!(names[row] = wk_table_text(data->table, row, column)))
            return NULL;
    if (!check_names(data, names, rows))
        return NULL;
    qsort(names, rows, sizeof *names, compare_names);
    for (int64_t row = 0; row < rows; row++)
        if (count == 0 || !same_text(names[row], names[count - 1]))
            names[count++] = names[row];
    if (!number_classes(data, (wk_names){names, count}))
        return NULL;
    for (int64_t row = 0; row < rows; row++) {
        const char *name = wk_table_text(data->table, row, column);
        const char **found = bsearch(&name, names, count, sizeof *names, compare_names);
        labels[row] = data->labels[found - names];
    }
    return result;
}
