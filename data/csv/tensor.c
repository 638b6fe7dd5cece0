/* A table's columns as tensors. */
#include <math.h>
#include <string.h>

#include "data/csv/csv.h"

/* Past this, a double no longer tells one whole number from the next. */
static const double largest_exact = 0x1p53 - 1;

static const char *text_at(const wk_table *table, int64_t row, const csv_column *column)
{
    return cell_text(table->grid, &BUFFER_ITEMS(table->rows, csv_row)[row], column->index);
}

static bool fail_cell(const wk_table *table, int64_t row, const csv_column *column,
                      const char *fault, const char *detail)
{
    const char *name = column->name;
    return fail(
        WK_ERROR_FORMAT, "\"%s\", line %" PRId64 ", column %" PRId64 "%s%.60s%s: \"%.60s\" %s%s",
        table->path->bytes, BUFFER_ITEMS(table->rows, csv_row)[row].line, column->index + 1,
        *name ? " (" : "", name, *name ? ")" : "", text_at(table, row, column), fault, detail);
}

/* The decimal marks that some cell of the column can only be read with. Text shows none. */
static int marks_in_column(const wk_table *table, const csv_column *column)
{
    int marks = 0;
    for (int64_t row = 0; row < wk_table_row_count(table); row++) {
        const char *cell = text_at(table, row, column);
        int readings = number_readings(cell);
        if (readings == 0 && !is_missing(cell))
            return 0;
        marks |= readings == READS_EITHER_WAY ? 0 : readings;
    }
    return marks;
}

static int marks_in_table(const wk_table *table)
{
    int marks = 0;
    for (int64_t c = 0; c < wk_table_column_count(table); c++)
        marks |= marks_in_column(table, table_column_at(table, c));
    return marks;
}

typedef struct column_reader {
    const wk_table *table;
    const csv_column *column;
    int column_marks, table_marks; /* -1 until a cell needs them */
} column_reader;

/* The mark of a cell like 1.234 or 1,234: what its column shows, or else the table. With no sign
 * at all, a point is decimal unless the delimiter is one that decimal commas go with. */
static int settle_mark(column_reader *self, const char *cell)
{
    if (self->column_marks < 0)
        self->column_marks = marks_in_column(self->table, self->column);
    if (self->column_marks == 0 && self->table_marks < 0)
        self->table_marks = marks_in_table(self->table);
    int marks = self->column_marks ? self->column_marks : self->table_marks;
    bool plain = strchr(cell, '.') && !strchr(";\t", self->table->grid->delimiter);
    return marks ? marks : plain ? READS_WITH_POINT : READS_EITHER_WAY;
}

static bool read_cell(column_reader *self, int64_t row, double *value)
{
    const wk_csv_opts *options = &self->table->options;
    const char *cell = text_at(self->table, row, self->column);
    char decimal = options->decimal;
    if (!decimal) {
        int readings = number_readings(cell);
        if (readings == READS_EITHER_WAY && strpbrk(cell, ".,") &&
            (readings = settle_mark(self, cell)) == READS_EITHER_WAY)
            return fail_cell(self->table, row, self->column, "is ambiguous",
                             ": its mark may be decimal or between thousands; set `decimal`");
        decimal = readings == READS_WITH_COMMA ? ',' : '.';
    }
    *value = read_number(cell, decimal);
    if (!isnan(*value))
        return true;
    if (is_missing(cell))
        return options->allow_missing || fail_cell(self->table, row, self->column, "has no value",
                                                   "; `allow_missing` reads that as NaN");
    return fail_cell(self->table, row, self->column, "is not a number",
                     row == 0 ? "; if this row is not data, set `header` or `skip_lines`" : "");
}

static bool fits(double value, double converted, wk_dtype dtype)
{
    return wk_dtype_is_floating_point(dtype) ? !isinf(converted) || isinf(value)
                                             : converted == value && fabs(value) <= largest_exact;
}

/* `shape` is [rows, count], or [rows] for one column. */
static wk_tensor *read_columns(const wk_table *table, const csv_column *columns, wk_dims shape,
                               wk_tensor_opts options)
{
    int64_t rows = shape.items[0], count = shape.count > 1 ? shape.items[1] : 1;
    double *values = data_allocate((size_t)(rows * count), sizeof *values);
    double *converted = data_allocate((size_t)(rows * count), sizeof *converted);
    column_reader reader = {.table = table, .table_marks = -1};
    for (int64_t c = 0; values && converted && c < count; c++) {
        reader.column = &columns[c];
        reader.column_marks = -1;
        for (int64_t row = 0; row < rows; row++) {
            if (!read_cell(&reader, row, &values[row * count + c]))
                return NULL;
        }
    }
    options.dtype = options.dtype == WK_INFER_DTYPE ? WK_FLOAT32 : options.dtype;
    wk_tensor *x = wk_from_array(values, WK_FLOAT64, shape, &options);
    if (!x || !values || !converted || wk_to_array(x, converted, WK_FLOAT64, rows * count) != WK_OK)
        return NULL;
    for (int64_t i = 0; i < rows * count; i++) {
        if (!fits(values[i], converted[i], options.dtype) &&
            !fail_cell(table, i / count, &columns[i % count], "cannot be read exactly as ",
                       wk_dtype_name(options.dtype)))
            return NULL;
    }
    return x;
}

wk_tensor *wk_table_tensor(const wk_table *table, const wk_tensor_opts *opts)
{
    API_CALL;
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    if (!READY(table))
        return NULL;
    wk_dims shape = WK_DIMS(wk_table_row_count(table), wk_table_column_count(table));
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope, read_columns(table, table_column_at(table, 0), shape, options));
}

wk_tensor *wk_table_select(const wk_table *table, const char *const *names, int64_t count,
                           const wk_tensor_opts *opts)
{
    API_CALL;
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    if (!READY(table) || !PRESENT(names))
        return NULL;
    if (count < 0)
        return fail_null(WK_ERROR_ARGUMENT, "a list cannot have %" PRId64 " names", count);
    wk_scope *scope = wk_scope_open();
    csv_column *columns = data_allocate((size_t)count, sizeof *columns);
    for (int64_t c = 0; columns && c < count; c++)
        columns[c] = *table_column_at(table, wk_table_find_column(table, names[c]));
    wk_dims shape = WK_DIMS(wk_table_row_count(table), count);
    return wk_scope_return(scope, failed() ? NULL : read_columns(table, columns, shape, options));
}

wk_tensor *wk_table_column(const wk_table *table, int64_t column, const wk_tensor_opts *opts)
{
    API_CALL;
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    const csv_column *found = READY(table) ? table_column_at(table, column) : NULL;
    if (!found)
        return NULL;
    wk_scope *scope = wk_scope_open();
    return wk_scope_return(scope,
                           read_columns(table, found, WK_DIMS(wk_table_row_count(table)), options));
}
