/* Tables from CSV files, as people and spreadsheets save them.
 *
 * The delimiter, the decimal mark, the header and any title above it are detected, and the host's
 * locale changes nothing. A column may hold any text until it is asked for as numbers. Then a cell
 * that is empty, ambiguous or not a number is a WK_ERROR_FORMAT that names its line and column. So
 * is a name or a cell that is asked for as text and is not valid UTF-8.
 */
#ifndef WICK_DATA_CSV_H
#define WICK_DATA_CSV_H

#include <wick/creation.h>

WK_BEGIN_API

typedef struct wk_table wk_table;

typedef enum wk_csv_header {
    WK_HEADER_DETECT = 0,
    WK_HEADER_PRESENT = 1, /* the first row names the columns */
    WK_HEADER_ABSENT = 2,  /* the first row is data */
} wk_csv_header;

typedef struct wk_csv_opts {
    size_t struct_size;
    char delimiter;       /* 0: detect a comma, semicolon, tab, bar, or runs of spaces */
    char decimal;         /* 0: detect. Else '.' or ',' */
    wk_csv_header header; /* WK_HEADER_DETECT */
    int64_t skip_lines;   /* 0: lines to leave out at the top, before anything is detected */
    int64_t skip_footer;  /* 0: rows to leave out at the bottom, such as totals */
    bool allow_missing;   /* false. If true, a cell that is empty, absent, NA or NaN gives NaN */
    const char *encoding; /* NULL: UTF-8. Else as iconv names it. A byte order mark overrides it */
} wk_csv_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_csv_opts_init(wk_csv_opts *opts, size_t size);

/* Reads a table, gzipped or not. One with no rows, or with rows of unequal length, is an error. */
wk_table *wk_read_csv(const char *path, const wk_csv_opts *opts);

/* The number of rows below the header that are not empty, or -1 on failure. */
int64_t wk_table_row_count(const wk_table *table);

/* The number of columns, not counting those with neither name nor values, or -1 on failure. */
int64_t wk_table_column_count(const wk_table *table);

/* A column's name in UTF-8, or "" if it has none. It lives as long as the table. Here and below,
 * rows and columns count from 0, or from the end if negative. */
const char *wk_table_column_name(const wk_table *table, int64_t column);

/* The index of the column of that name, ignoring ASCII case if none matches exactly. None or
 * several are an error, and give -1. */
int64_t wk_table_find_column(const wk_table *table, const char *name);

/* One cell in UTF-8, without its quotes and outer spaces. It lives as long as the table. */
const char *wk_table_text(const wk_table *table, int64_t row, int64_t column);

/* The line of the file on which a row starts, counted from 1, or -1 on failure. */
int64_t wk_table_line(const wk_table *table, int64_t row);

/* All columns as numbers: [rows, columns], float32 by default. A value that the dtype cannot hold,
 * such as a fraction in an integer type, is an error. A column that does not show its decimal mark
 * takes that of the columns which are read with it. */
wk_tensor *wk_table_tensor(const wk_table *table, const wk_tensor_opts *opts);

/* The named columns in that way: [rows, count]. */
wk_tensor *wk_table_select(const wk_table *table, const char *const *names, int64_t count,
                           const wk_tensor_opts *opts);

/* The columns of these indices in that way: [rows, count]. */
wk_tensor *wk_table_columns(const wk_table *table, const int64_t *columns, int64_t count,
                            const wk_tensor_opts *opts);

/* One column in that way: [rows]. */
wk_tensor *wk_table_column(const wk_table *table, int64_t column, const wk_tensor_opts *opts);

WK_END_API

#endif
