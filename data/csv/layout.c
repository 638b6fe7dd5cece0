/* Telling titles, the header, data and footers apart. A row that could be data is never dropped: if
 * it is not data after all, that shows as an error with its line. */
#include <math.h>
#include <string.h>

#include "data/csv/csv.h"

typedef struct layout {
    wk_table *table;
    const csv_grid *grid;
    const csv_row *begin, *end; /* the rows that are still in question */
    const csv_row *header;      /* or NULL */
    int64_t width;
    bool *is_numeric; /* for each column: most of its values are numbers */
    int64_t numeric_count;
} layout;

/* What a row has in it. */
typedef struct census {
    int64_t filled, extent; /* cells with text, and the place after the last of them */
    int64_t numbers, words; /* in the numeric columns */
} census;

#define fail_at(self, row, format, ...)                                                    \
    fail(WK_ERROR_FORMAT, "\"%s\", line %" PRId64 ": " format, (self)->table->path->bytes, \
         (row)->line, __VA_ARGS__)

static bool find_numeric_columns(layout *self)
{
    self->is_numeric = data_allocate((size_t)self->width, sizeof(bool));
    int64_t *balance = data_allocate((size_t)self->width, sizeof *balance);
    if (!self->is_numeric || !balance)
        return false;
    for (const csv_row *row = self->begin; row < self->end; row++) {
        for (int64_t c = 0; row->cell_count == self->width && c < self->width; c++) {
            const char *cell = cell_text(self->grid, row, c);
            if (number_readings(cell))
                balance[c]++;
            else if (balance[c] > 0 && !is_missing(cell)) /* words above all numbers may be names */
                balance[c]--;
        }
    }
    for (int64_t c = 0; c < self->width; c++) {
        self->is_numeric[c] = balance[c] > 0;
        self->numeric_count += self->is_numeric[c];
    }
    return true;
}

static census take_census(const layout *self, const csv_row *row)
{
    census found = {0};
    for (int64_t c = 0; c < row->cell_count; c++) {
        const char *cell = cell_text(self->grid, row, c);
        if (!*cell)
            continue;
        found.filled++;
        found.extent = c + 1;
        if (c < self->width && self->is_numeric[c] && number_readings(cell))
            found.numbers++;
        else if (c < self->width && self->is_numeric[c] && !is_missing(cell))
            found.words++;
    }
    return found;
}

/* It names every numeric column, except perhaps a leading index. */
static bool could_be_header(const layout *self, const csv_row *row, census found)
{
    bool has_index = self->is_numeric[0] && !*cell_text(self->grid, row, 0);
    return found.numbers == 0 && found.words >= self->numeric_count - has_index &&
           (found.filled > 1 || self->width == 1 || has_index);
}

static bool is_surely_data(const layout *self, const csv_row *row, census found)
{
    return row->cell_count >= self->width && 2 * found.numbers > self->numeric_count &&
           2 * found.filled > self->width;
}

/* Of several rows of words above the data, the first is the header unless it has fewer cells or a
 * gap sets it apart. With no numeric column, the first row of full width is. */
static const csv_row *detect_header(const layout *self)
{
    const csv_row *header = NULL;
    int64_t header_filled = 0;
    bool set_apart = false;
    for (const csv_row *row = self->begin; row < self->end; row++) {
        census found = take_census(self, row);
        if (is_surely_data(self, row, found) ||
            (header_filled > 0 && found.numbers > 0 && !row->follows_gap))
            break;
        set_apart |= row->follows_gap;
        if (could_be_header(self, row, found) &&
            (found.filled > header_filled || (set_apart && found.filled == header_filled))) {
            header = row;
            header_filled = found.filled;
            set_apart = false;
            if (self->numeric_count == 0 && row->cell_count >= self->width)
                break;
        }
    }
    return header;
}

/* Or the fence of a table that was copied from Markdown. */
static bool is_comment(const layout *self, const csv_row *row)
{
    const char *first = cell_text(self->grid, row, 0);
    return (*first == '#' || strncmp(first, "```", 3) == 0) && row->cell_count < self->width;
}

/* One cell of words, such as a title or a note on the source. */
static bool is_note(const layout *self, const csv_row *row)
{
    const char *first = cell_text(self->grid, row, 0);
    return is_comment(self, row) || (self->width > 1 && take_census(self, row).extent == 1 &&
                                     !number_readings(first) && !is_missing(first));
}

/* Whether the numbers of the first row count up like 0, 1, 2 or like years, while the second row
 * has a fraction. */
static bool may_be_numbered_header(const layout *self)
{
    double previous = NAN;
    bool has_fraction = false;
    for (int64_t c = 0; self->end - self->begin > 1 && c < self->width; c++) {
        if (!self->is_numeric[c] || !*cell_text(self->grid, self->begin, c))
            continue;
        const char *name = cell_text(self->grid, self->begin, c);
        const char *below = cell_text(self->grid, self->begin + 1, c);
        double number = read_number(name, '.');
        bool starts_well = number == 0 || (number > 1000 && number < 3000);
        if (name[strspn(name, "0123456789")] ||
            (isnan(previous) ? !starts_well : number != previous + 1))
            return false;
        has_fraction |= !isnan(previous) && strpbrk(below, ".,");
        previous = number;
    }
    return has_fraction;
}

/* With no header, a note in a text column could be a row whose other values are missing. */
static bool is_title(const layout *self, const csv_row *row)
{
    bool set_apart = row + 1 < self->end && row[1].follows_gap;
    return is_note(self, row) &&
           (set_apart || self->is_numeric[0] || row->cell_count < self->width);
}

static bool find_start(layout *self)
{
    wk_csv_header choice = self->table->options.header;
    if (choice == WK_HEADER_ABSENT)
        return true;
    if (choice == WK_HEADER_PRESENT) {
        self->header = self->begin++;
        return true;
    }
    self->header = detect_header(self);
    if (self->header) {
        self->begin = self->header + 1;
        return true;
    }
    while (self->begin < self->end && is_title(self, self->begin))
        self->begin++;
    return !may_be_numbered_header(self) ||
           fail_at(self, self->begin, "these numbers could be %s; set the option `header`",
                   "data or the names of the columns");
}

static bool is_total(const char *cell)
{
    return same_word(cell, "total") || same_word(cell, "totals") || same_word(cell, "total:") ||
           same_word(cell, "grand total") || same_word(cell, "sum");
}

/* Notes below the table are dropped if a gap sets them apart. */
static bool find_end(layout *self)
{
    int64_t skipped = self->table->options.skip_footer;
    self->end -= skipped < self->end - self->begin ? skipped : self->end - self->begin;
    for (const csv_row *row = self->end; row - self->begin > 1 && is_note(self, row - 1); row--) {
        if (row[-1].follows_gap)
            self->end = row - 1;
    }
    if (self->end - self->begin < 2 || !is_total(cell_text(self->grid, self->end - 1, 0)))
        return true;
    for (const csv_row *row = self->begin; row < self->end - 1; row++) {
        if (is_total(cell_text(self->grid, row, 0)))
            return true; /* there it is an ordinary value */
    }
    return fail_at(self, self->end - 1, "\"%s\" looks like a row of totals; set `skip_footer`",
                   cell_text(self->grid, self->end - 1, 0));
}

/* Files that were joined repeat their header. */
static bool repeats_header(const layout *self, const csv_row *row)
{
    bool same = self->header && row->cell_count == self->header->cell_count;
    for (int64_t c = 0; same && c < row->cell_count; c++)
        same = strcmp(cell_text(self->grid, row, c), cell_text(self->grid, self->header, c)) == 0;
    return same && take_census(self, row).words > 0;
}

static int64_t extent_of(const csv_grid *grid, const csv_row *row)
{
    int64_t extent = row->cell_count;
    while (extent > 0 && !*cell_text(grid, row, extent - 1))
        extent--;
    return extent;
}

/* Rows may differ in empty cells at their ends, but in nothing more: else cells may have shifted.
 */
static bool check_length(const layout *self, const csv_row *row, const csv_row *model)
{
    bool too_long = extent_of(self->grid, row) > model->cell_count;
    bool too_short = row->cell_count < extent_of(self->grid, model);
    return (!too_long && (!too_short || self->table->options.allow_missing)) ||
           fail_at(
               self, row,
               "it has %" PRId64 " cells, but line %" PRId64 " has %" PRId64
               "; quote any cell that holds the delimiter, or see `skip_lines` and `skip_footer`",
               row->cell_count, model->line, model->cell_count);
}

static const char *name_of_column(const layout *self, int64_t column)
{
    const char *name = self->header ? cell_text(self->grid, self->header, column) : "";
    /* numpy.savetxt writes its header as a comment. */
    return column == 0 && strncmp(name, "# ", 2) == 0 ? name + 2 : name;
}

static bool collect_table(const layout *self)
{
    const csv_row *model = self->header ? self->header : self->begin;
    bool *has_values = data_allocate((size_t)model->cell_count, sizeof(bool));
    for (const csv_row *row = self->begin; has_values && row < self->end; row++) {
        if (is_comment(self, row) || repeats_header(self, row))
            continue;
        if (!check_length(self, row, model))
            return false;
        for (int64_t c = 0; c < model->cell_count && c < row->cell_count; c++)
            has_values[c] |= *cell_text(self->grid, row, c) != '\0';
        buffer_append(self->table->rows, row, sizeof *row);
    }
    for (int64_t c = 0; has_values && c < model->cell_count; c++) {
        csv_column column = {c, name_of_column(self, c)};
        if (has_values[c] || *column.name)
            buffer_append(self->table->columns, &column, sizeof column);
    }
    return !failed();
}

bool find_table(wk_table *table)
{
    layout self = {.table = table, .grid = table->grid, .width = usual_width(table->grid)};
    self.begin = BUFFER_ITEMS(table->grid->rows, csv_row);
    self.end = self.begin + BUFFER_COUNT(table->grid->rows, csv_row);
    if (self.begin == self.end)
        return fail(WK_ERROR_FORMAT, "\"%s\" is empty", table->path->bytes);
    if (failed() || !find_numeric_columns(&self) || !find_start(&self) || !find_end(&self) ||
        (self.begin < self.end && !collect_table(&self)))
        return false;
    return table->rows->size > 0 ||
           fail(WK_ERROR_FORMAT, "\"%s\" has no rows of data", table->path->bytes);
}
