/* A table's columns as tensors, and which decimal mark their cells have. */
#include <string.h>

#include "data/csv/csv.h"

enum {
    POINT = 1, /* these two make sets of decimal marks */
    COMMA = 2,
    BLOCK_VALUES = 1 << 13 /* that are converted at a time */
};

/* Past this, a double no longer tells one whole number from the next. */
static const double largest_exact = 0x1p53 - 1;

typedef struct reader {
    const wk_table *table;
    csv_column *columns;
    int64_t count;
    int64_t surveyed; /* how many of them have added to `marks` */
    int marks;
} reader;

/* The first decimal mark that a column shows. 1.000.000 shows a comma, unless `needs_fraction`. */
static int first_mark(const csv_grid *grid, const csv_column *column, bool needs_fraction)
{
    for (int64_t row = 0; row < grid->row_count; row++) {
        const char *cell = cell_text(&grid->rows[row], column->index);
        number read = read_number(cell);
        bool is_point = isnan(read.with_comma);
        if (is_point != (bool)isnan(read.with_point) &&
            (!needs_fraction || strchr(cell, is_point ? '.' : ',')))
            return is_point ? POINT : COMMA;
    }
    return 0;
}

/* A column that has only the likes of 1.234 takes the mark of the columns that are read with it:
 * any other may be text. Its point counts too, unless the delimiter is one that decimal commas go
 * with. */
static bool settle_mark(reader *self, csv_column *column, int64_t row)
{
    const csv_grid *grid = self->table->grid;
    int marks = first_mark(grid, column, false);
    if (!marks) {
        for (; self->surveyed < self->count; self->surveyed++)
            self->marks |= first_mark(grid, &self->columns[self->surveyed], true);
        bool has_point = strchr(cell_text(&grid->rows[row], column->index), '.');
        marks = self->marks | (has_point && !strchr(";\t", grid->delimiter) ? POINT : 0);
    }
    column->decimal = marks == COMMA ? ',' : '.';
    return marks == POINT || marks == COMMA ||
           fail_cell(self->table, row, column, "is ambiguous",
                     ": its mark may be decimal or between thousands; set `decimal`");
}

static const char *cure_for(const char *cell, int64_t row)
{
    if (is_number(cell))
        return " with its column's decimal mark; correct it, or set `decimal`";
    if (!is_valid_utf8(cell))
        return "";
    if (strspn(cell, "0123456789") > 0 || *cell == '-')
        return "; remove any unit from it, or leave the column out";
    return row == 0 ? "; if this row is not data, set `header` or `skip_lines`" : "";
}

static bool read_cell(reader *self, csv_column *column, int64_t row, double *value)
{
    const wk_table *table = self->table;
    const char *cell = cell_text(&table->grid->rows[row], column->index);
    number read = read_number(cell);
    if (!column->decimal && read.with_point != read.with_comma && is_number(cell) &&
        !settle_mark(self, column, row))
        return false;
    *value = column->decimal == ',' ? read.with_comma : read.with_point;
    if (!isnan(*value) || (table->allow_missing && is_missing(cell)))
        return true;
    if (is_missing(cell))
        return fail_cell(table, row, column, "has no value", "; `allow_missing` reads that as NaN");
    return fail_cell(table, row, column, is_valid_utf8(cell) ? "is not a number" : SET_ENCODING,
                     cure_for(cell, row));
}

/* Fills `part`, the rows of the result from `first` on. `values` has room for them twice. */
static bool read_rows(reader *self, wk_tensor *part, int64_t first, double *values)
{
    int64_t size = wk_numel(part), count = self->count;
    for (int64_t i = 0, row = first; i < size; row++) {
        for (int64_t c = 0; c < count; c++, i++) {
            if (!read_cell(self, &self->columns[c], row, &values[i]))
                return false;
        }
    }
    wk_dtype dtype = wk_dtype_of(part);
    double *converted = values + size;
    if (wk_copy_from_array(part, values, WK_FLOAT64, size) != WK_OK ||
        wk_to_array(part, converted, WK_FLOAT64, size) != WK_OK)
        return false;
    bool is_floating = wk_dtype_is_floating_point(dtype);
    for (int64_t i = 0; i < size; i++) {
        if (is_floating ? isinf(converted[i]) && !isinf(values[i])
                        : converted[i] != values[i] || fabs(values[i]) > largest_exact)
            return fail_cell(self->table, first + i / count, &self->columns[i % count],
                             "cannot be read exactly as ", wk_dtype_name(dtype));
    }
    return true;
}

/* `shape` is [rows, count], or [rows] for one column. No `indices` stand for all. */
static wk_tensor *read_columns(const wk_table *table, const int64_t *indices, wk_dims shape,
                               const wk_tensor_opts *opts)
{
    wk_tensor_opts options = READ_OPTS(wk_tensor_opts, opts);
    int64_t rows = shape.items[0], count = shape.count > 1 ? shape.items[1] : 1;
    if (count < 0)
        return fail_null(WK_ERROR_ARGUMENT, "a list cannot have %" PRId64 " columns", count);
    wk_scope *scope = wk_scope_open();
    reader self = {table, data_allocate((size_t)count, sizeof *self.columns), .count = count};
    const csv_column *column;
    for (int64_t c = 0;
         !failed() && c < count && (column = table_column_at(table, indices ? indices[c] : c)); c++)
        self.columns[c] = *column;
    int64_t step = count > 0 ? BLOCK_VALUES / count + 1 : rows;
    double *values = data_allocate((size_t)(step * count), 2 * sizeof *values);
    wk_tensor *x = wk_empty(shape, WK_OPTS(wk_tensor_opts, .dtype = options.dtype));
    for (int64_t row = 0; values && !failed() && row < rows; row += step) {
        wk_tensor *part = wk_narrow(x, 0, row, step < rows - row ? step : rows - row);
        if (part && read_rows(&self, part, row, values))
            wk_drop(part);
    }
    if (options.device != WK_INFER_DEVICE)
        x = wk_to_device(x, options.device);
    if (options.requires_grad)
        wk_requires_grad_(x, true);
    return wk_scope_return(scope, failed() ? NULL : x);
}

wk_tensor *wk_table_tensor(const wk_table *table, const wk_tensor_opts *opts)
{
    API_CALL;
    if (!READY(table))
        return NULL;
    return read_columns(table, NULL, WK_DIMS(table->grid->row_count, wk_table_column_count(table)),
                        opts);
}

wk_tensor *wk_table_columns(const wk_table *table, const int64_t *columns, int64_t count,
                            const wk_tensor_opts *opts)
{
    API_CALL;
    if (!READY(table) || !PRESENT(columns))
        return NULL;
    return read_columns(table, columns, WK_DIMS(table->grid->row_count, count), opts);
}

wk_tensor *wk_table_select(const wk_table *table, const char *const *names, int64_t count,
                           const wk_tensor_opts *opts)
{
    API_CALL;
    if (!READY(table) || !PRESENT(names))
        return NULL;
    wk_scope *scope = wk_scope_open();
    int64_t *columns = data_allocate(count > 0 ? (size_t)count : 0, sizeof *columns);
    for (int64_t c = 0; columns && !failed() && c < count; c++)
        columns[c] = wk_table_find_column(table, names[c]);
    return wk_scope_return(scope, wk_table_columns(table, columns, count, opts));
}

wk_tensor *wk_table_column(const wk_table *table, int64_t column, const wk_tensor_opts *opts)
{
    API_CALL;
    return READY(table) ? read_columns(table, &column, WK_DIMS(table->grid->row_count), opts)
                        : NULL;
}
