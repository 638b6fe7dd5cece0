/* The stages of reading a CSV file: bytes to text, text to a grid of cells, the grid to a table,
 * and cells to numbers. */
#ifndef DATA_CSV_CSV_H
#define DATA_CSV_CSV_H

#include <wick/data/csv.h>

#include "data/buffer.h"

/* text.c: the file as UTF-8, with no byte order mark and no NUL. */
const char *read_csv_text(const char *path);

/* grid.c: the rows that are not empty, cut into trimmed cells. */
typedef struct csv_row {
    int64_t line; /* where it starts, from 1 */
    int64_t first_cell, cell_count;
    bool follows_gap; /* an empty row is above it */
} csv_row;

typedef struct csv_grid {
    buffer *texts;
    buffer *cells; /* their size_t offsets in `texts` */
    buffer *rows;
    char delimiter;
    int64_t broken_line; /* where a row with a stray quote starts and the grid ends, or 0 */
} csv_grid;

/* As a delimiter: each line is one cell. */
enum {
    NO_DELIMITER = '\1'
};

/* A handle of the current scope. It stops at the first row that starts past `limit` bytes. */
csv_grid *split_csv(const char *text, size_t limit, int64_t first_line, char delimiter);

/* Where the line after this one starts. */
const char *next_line(const char *text);

/* "" for a cell past the end of its row. */
const char *cell_text(const csv_grid *grid, const csv_row *row, int64_t column);

/* The count of cells that the table's rows have: that of the rows which hold most cells in all. */
int64_t usual_width(const csv_grid *grid);

/* delimiter.c */
char detect_delimiter(const char *text);

/* number.c */
enum {
    READS_WITH_POINT = 1,
    READS_WITH_COMMA = 2,
    READS_EITHER_WAY = READS_WITH_POINT | READS_WITH_COMMA
};

/* Under which decimal marks a cell is a number, or 0. */
int number_readings(const char *cell);

/* The cell's value if `decimal` is its decimal mark, or NaN if it is no number then. */
double read_number(const char *cell, char decimal);

/* Whether a cell is empty, or says that it has no value. */
bool is_missing(const char *cell);

/* Equality apart from ASCII case. Unlike strcasecmp, it ignores the locale. */
bool same_word(const char *a, const char *b);

/* layout.c: which rows and columns of the grid are the table. */
typedef struct csv_column {
    int64_t index; /* in the grid */
    const char *name;
} csv_column;

struct wk_table {
    buffer *path;
    csv_grid *grid;
    buffer *rows;    /* of csv_row */
    buffer *columns; /* of csv_column */
    wk_csv_opts options;
};

/* Fills in the rows and columns. */
bool find_table(wk_table *table);

/* table.c: a column by an index that may be negative, or NULL with an error. */
const csv_column *table_column_at(const wk_table *table, int64_t column);

#endif
