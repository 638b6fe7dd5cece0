/* Telling titles, the header, data and footers apart. A row that could be data is never dropped: if
 * it is not data after all, that shows as an error with its line. */
#include <string.h>

#include "data/csv/csv.h"

enum {
    SAMPLE_ROWS = 256,
    FIRST_YEAR = 1800,
    LAST_YEAR = 2200
};

typedef struct layout {
    wk_table *table;
    const csv_row *begin, *end; /* the rows that are still in question */
    int64_t width;
    csv_row header;  /* with no cells if there is none */
    csv_row typical; /* the top row with most numbers, which mark the numeric columns */
    int64_t numeric_count;
} layout;

typedef struct census {
    int64_t filled;         /* a row's cells with text */
    int64_t numbers, words; /* in the numeric columns */
} census;

#define fail_at(self, row, format, ...)                                                    \
    fail(WK_ERROR_FORMAT, "\"%s\", line %" PRId64 ": " format, (self)->table->path->bytes, \
         (row)->line, __VA_ARGS__)

static census take_census(const csv_row *row, const csv_row *typical)
{
    census found = {0};
    for (int64_t c = 0; c < row->cell_count; c++) {
        const char *cell = cell_text(row, c);
        found.filled += *cell != '\0';
        if (is_number(cell_text(typical, c)) && !is_missing(cell))
            ++*(is_number(cell) ? &found.numbers : &found.words);
    }
    return found;
}

static int64_t extent_of(const csv_row *row)
{
    int64_t extent = row->cell_count;
    while (extent > 0 && !*cell_text(row, extent - 1))
        extent--;
    return extent;
}

static void find_typical_row(layout *self)
{
    int sampled = 0;
    for (const csv_row *row = self->begin; row < self->end && sampled < SAMPLE_ROWS; row++) {
        int64_t numbers = row->cell_count == self->width ? take_census(row, row).numbers : -1;
        sampled += numbers >= 0;
        if (numbers > 0 && numbers >= self->numeric_count) {
            self->numeric_count = numbers;
            self->typical = *row;
        }
    }
}

/* Where spaces split the cells, a comment has any number of them, and the first is its sign. */
static bool has_comment_sign(const layout *self, const csv_row *row)
{
    return self->table->grid->delimiter == ' ' && strcmp(cell_text(row, 0), "#") == 0;
}

/* Or the fence of a table that was copied from Markdown. */
static bool is_comment(const layout *self, const csv_row *row)
{
    return has_comment_sign(self, row) ||
           (row->cell_count < self->width &&
            (*cell_text(row, 0) == '#' || strncmp(cell_text(row, 0), "```", 3) == 0));
}

/* One cell of words, such as a title or a note on the source. */
static bool is_note(const layout *self, const csv_row *row)
{
    const char *first = cell_text(row, 0);
    return is_comment(self, row) || (self->width > 1 && take_census(row, row).filled == 1 &&
                                     !is_number(first) && !is_missing(first));
}

/* numpy.savetxt writes its header as a comment. */
static csv_row as_header(const layout *self, csv_row row)
{
    bool has_sign = row.cell_count > self->width && has_comment_sign(self, &row);
    row.cells += has_sign;
    row.cell_count -= has_sign;
    return row;
}

/* How many columns a row names, if it has a word for each numeric one. An index needs no name. */
static int64_t count_names(const layout *self, csv_row row)
{
    census found = take_census(&row, &self->typical);
    bool has_index = !*cell_text(&row, 0);
    int64_t names = found.filled + has_index;
    found.words += has_index && is_number(cell_text(&self->typical, 0));
    bool is_enough =
        names > 1 || self->width == 1 || (self->width == 2 && extent_of(&self->typical) == 1);
    return found.words == self->numeric_count && is_enough ? names : 0;
}

static bool is_surely_data(const layout *self, const csv_row *row)
{
    census found = take_census(row, &self->typical);
    return row->line == self->typical.line ||
           (row->cell_count >= self->width && 2 * found.numbers > self->numeric_count &&
            2 * found.filled > self->width && !is_comment(self, row));
}

/* Of the rows of words above the data, the header is the first with most names, or the last if a
 * gap or a comment comes before it. With no numeric column, it is the first of full width. */
static const csv_row *detect_header(const layout *self)
{
    const csv_row *header = NULL;
    int64_t most = 1;
    for (const csv_row *row = self->begin; row < self->end && !is_surely_data(self, row); row++) {
        int64_t names = count_names(self, as_header(self, *row));
        if (names > self->width)
            names = *cell_text(row, 0) == '#' ? 0 : self->width;
        if (names < most)
            continue;
        if (!header || names > most ||
            (row + 1 < self->end && !row[1].follows_gap && is_surely_data(self, row + 1) &&
             (row->follows_gap || *cell_text(row - 1, 0) == '#')))
            header = row;
        most = names;
        if (self->numeric_count == 0 && row->cell_count >= self->width)
            break;
    }
    return header;
}

/* With no header, a note in a text column could be a row whose other values are missing. And one
 * above numbers could be their name, if their commas or spaces were wrongly taken for delimiters.
 */
static bool is_title(const layout *self, const csv_row *row, char given_delimiter)
{
    bool above_numbers = is_number(cell_text(&self->typical, 0));
    bool may_be_name =
        above_numbers && !given_delimiter && strchr(", ", self->table->grid->delimiter);
    bool fits = row->cell_count < self->width ? !may_be_name : above_numbers || row[1].follows_gap;
    return is_comment(self, row) || (fits && is_note(self, row));
}

/* Whether the first row has words above numbers, or 0, 1, 2 as pandas writes, or rising years. A
 * lone 0 is common as a label, so it counts only beside an index or above a fraction. */
static bool may_be_header(const layout *self, const csv_row *row)
{
    bool counts = true, are_years = true;
    double count = 0, previous = FIRST_YEAR;
    for (int64_t c = 0; c < self->width; c++) {
        const char *cell = cell_text(row, c);
        if (!is_number(cell))
            continue;
        double value = cell[strspn(cell, "0123456789")] ? NAN : read_number(cell).with_point;
        counts &= value == count++;
        are_years &= value > previous && value < LAST_YEAR;
        previous = value;
    }
    bool is_odd = !*cell_text(row, 0) || (self->width == 1 && strchr(cell_text(row + 1, 0), '.'));
    return take_census(row, &self->typical).words > 0 ||
           (count > 1 ? counts || are_years : count == 1 && counts && is_odd);
}

static void find_start(layout *self, const wk_csv_opts *options)
{
    const csv_row *header = self->begin;
    if (options->header == WK_HEADER_PRESENT || (header = detect_header(self))) {
        self->header = as_header(self, *header);
        self->begin = header + 1;
        return;
    }
    while (self->end - self->begin > 1 && is_title(self, self->begin, options->delimiter))
        self->begin++;
}

static bool is_total(const csv_row *row)
{
    const char *cell = cell_text(row, 0);
    return same_word(cell, "total") || same_word(cell, "totals") || same_word(cell, "total:") ||
           same_word(cell, "grand total") || same_word(cell, "sum");
}

/* Notes below the table are dropped if a gap sets them apart. */
static bool find_end(layout *self, int64_t skipped)
{
    self->end -= skipped < self->end - self->begin ? skipped : self->end - self->begin;
    for (const csv_row *row = self->end; row - self->begin > 1 && is_note(self, row - 1); row--)
        self->end = row[-1].follows_gap ? row - 1 : self->end;
    if (self->end - self->begin < 2 || !is_total(self->end - 1))
        return true;
    const csv_row *first = self->begin;
    while (!is_total(first))
        first++;
    return first < self->end - 1 || /* then it is an ordinary value */
           fail_at(self, first, "\"%s\" looks like a row of totals; set `skip_footer`",
                   cell_text(first, 0));
}

/* Files that were joined repeat their header. */
static bool repeats_header(const layout *self, const csv_row *row)
{
    bool same = row->cell_count == self->header.cell_count;
    for (int64_t c = 0; same && c < row->cell_count; c++)
        same = strcmp(cell_text(row, c), cell_text(&self->header, c)) == 0;
    return same && take_census(row, &self->typical).words > 0;
}

/* Rows may differ in empty cells at their ends, but in nothing more: else cells may have moved. */
static bool collect_rows(const layout *self, csv_row model, bool *has_values)
{
    csv_grid *grid = self->table->grid;
    int64_t fewest = self->table->allow_missing ? 0 : extent_of(&model);
    const char *lack = model.cell_count == self->width - 1 && !take_census(&model, &model).numbers
                           ? "if the header lacks a cell above the rows' names, as from R's "
                             "write.table, start it with the empty cell \"\"; else "
                           : "";
    grid->row_count = 0;
    for (const csv_row *row = self->begin; row < self->end; row++) {
        if (is_comment(self, row) || repeats_header(self, row))
            continue;
        if (row->cell_count < fewest || extent_of(row) > model.cell_count)
            return fail_at(
                self, row,
                "it has %d cells, but line %" PRId64 " has %d; %squote any cell that "
                "holds the delimiter, or see `delimiter`, `skip_lines` and `skip_footer`",
                row->cell_count, model.line, model.cell_count, lack);
        for (int64_t c = 0; c < row->cell_count && c < model.cell_count; c++)
            has_values[c] = has_values[c] || *cell_text(row, c);
        grid->rows[grid->row_count++] = *row;
    }
    return grid->row_count > 0 ||
           fail(WK_ERROR_FORMAT, "\"%s\" has no rows of data", self->table->path->bytes);
}

bool find_table(wk_table *table, const wk_csv_opts *options)
{
    const csv_grid *grid = table->grid;
    layout self = {table, grid->rows, grid->rows + grid->row_count, .width = usual_width(grid)};
    if (grid->row_count == 0)
        return fail(WK_ERROR_FORMAT, "\"%s\" is empty", table->path->bytes);
    find_typical_row(&self);
    if (options->header != WK_HEADER_ABSENT)
        find_start(&self, options);
    csv_row model = self.header.cell_count > 0 ? self.header : *self.begin;
    bool *has_values = data_allocate((size_t)model.cell_count, sizeof(bool));
    if (!has_values || !find_end(&self, options->skip_footer) ||
        !collect_rows(&self, model, has_values))
        return false;
    if (ends_in_sums(grid))
        return fail_at(
            &self, &grid->rows[grid->row_count - 1],
            "this looks like a row of totals, %s; set `skip_footer`, or move it up if it is data",
            "since it adds up the rows above");
    for (int64_t c = 0; c < model.cell_count; c++) {
        const char *name = cell_text(&self.header, c);
        csv_column column = {c, name + (c == 0 && strncmp(name, "# ", 2) == 0 ? 2 : 0),
                             options->decimal};
        if (*name || has_values[c])
            buffer_append(table->columns, &column, sizeof column);
    }
    if (options->header == WK_HEADER_DETECT && self.header.cell_count == 0 && grid->row_count > 1 &&
        may_be_header(&self, grid->rows))
        return fail_at(&self, grid->rows, "this could be %s; set `header` or `skip_lines`",
                       "data or the names of the columns");
    return !failed() && (table->columns->size > 0 ||
                         fail(WK_ERROR_FORMAT, "\"%s\" has no values", table->path->bytes));
}
