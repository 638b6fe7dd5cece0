/* The stages of reading a CSV file: bytes to text, text to a grid of cells, the grid to a table,
 * and cells to numbers. The text is cut up in place, and is never copied. */
#ifndef DATA_CSV_CSV_H
#define DATA_CSV_CSV_H

#include <math.h>
#include <wick/data/csv.h>

#include "data/buffer.h"

/* text.c: the file, decoded if its byte order mark or `encoding` says how. It holds no NUL. */
buffer *read_csv_text(const char *path, const char *encoding);
bool is_valid_utf8(const char *text);

#define SET_ENCODING "is not UTF-8; set `encoding` to the file's, such as WINDOWS-1252"

/* grid.c: the rows that are not empty, cut into trimmed cells. */
enum {
    CELL_PADDING = 16 /* bytes that can be read from any place in a cell */
};

typedef struct csv_row {
    const char *text;
    const uint32_t *cells; /* their offsets in `text` */
    int64_t line;          /* where it starts, from 1 */
    int32_t cell_count;
    bool follows_gap; /* an empty row is above it */
} csv_row;

typedef struct csv_grid {
    buffer *text;
    uint32_t *cells;
    csv_row *rows;
    int64_t row_count;
    int64_t broken_line; /* where a row that cannot be split starts and the grid ends, or 0 */
    char delimiter;
} csv_grid;

/* A handle of the current scope, which takes over `text` and splits it from the offset `start`. */
csv_grid *split_csv(buffer *text, size_t start, int64_t first_line, char delimiter);

/* Where the line after this one starts. */
const char *next_line(const char *text);

/* The count of cells that the table's rows have: that of the rows which hold most cells in all. */
int64_t usual_width(const csv_grid *grid);

/* "" for a cell past the end of its row. */
static inline const char *cell_text(const csv_row *row, int64_t column)
{
    static const char empty[CELL_PADDING];
    return column < row->cell_count ? row->text + row->cells[column] : empty;
}

/* delimiter.c */
char detect_delimiter(const char *text, const char *path);

/* number.c: a cell's value under each decimal mark, or NaN where it is no number. */
typedef struct number {
    double with_point, with_comma;
} number;

number read_number(const char *cell);
bool is_number(const char *cell);

/* Whether a cell is empty, or says that it has no value. */
bool is_missing(const char *cell);

/* Equality apart from ASCII case. Unlike strcasecmp, it ignores the locale. */
bool same_word(const char *a, const char *b);

/* totals.c: whether most numbers of the last row are the sums of their columns. */
bool ends_in_sums(const csv_grid *grid);

/* layout.c: which rows and columns of the grid are the table. */
typedef struct csv_column {
    int64_t index; /* in the grid */
    const char *name;
    char decimal; /* or 0 while that is open */
} csv_column;

struct wk_table {
    buffer *path;
    csv_grid *grid;
    buffer *columns; /* of csv_column */
    bool allow_missing;
};

/* Fills in the columns, and leaves only the rows of data in the grid. */
bool find_table(wk_table *table, const wk_csv_opts *options);

/* table.c: a column by an index that may be negative, or NULL with an error. */
const csv_column *table_column_at(const wk_table *table, int64_t column);

/* An error that names a cell's place and text, and goes on with `fault` and `detail`. */
bool fail_cell(const wk_table *table, int64_t row, const csv_column *column, const char *fault,
               const char *detail);

#endif
