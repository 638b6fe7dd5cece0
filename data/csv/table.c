/* Reading a table, and what it tells of itself. */
#include <string.h>

#include "data/csv/csv.h"

#define SEPARATOR_LINE "sep="
#define UTF8_MARK "\xef\xbb\xbf"

void wk_csv_opts_init(wk_csv_opts *opts, size_t size)
{
    DEFAULT_OPTS(wk_csv_opts, opts, size, .header = WK_HEADER_DETECT);
}

static bool check_options(const wk_csv_opts *options)
{
    if (options->decimal && !strchr(".,", options->decimal))
        return fail(WK_ERROR_ARGUMENT, "the decimal mark must be '.' or ','");
    if (options->delimiter && strchr("\"\r\n", options->delimiter))
        return fail(WK_ERROR_ARGUMENT, "the delimiter cannot be a quote or a line's end");
    if (options->encoding && !*options->encoding)
        return fail(WK_ERROR_ARGUMENT, "the name of the encoding is empty");
    if ((unsigned)options->header > WK_HEADER_ABSENT)
        return fail(WK_ERROR_ARGUMENT, "%d is not a wk_csv_header", options->header);
    return (options->skip_lines >= 0 && options->skip_footer >= 0) ||
           fail(WK_ERROR_ARGUMENT, "`skip_lines` and `skip_footer` cannot be negative");
}

static void destroy_table(void *self)
{
    wk_table *table = self;
    wk_release(table->path);
    wk_release(table->grid);
    wk_release(table->columns);
}

/* In Shift-JIS, GBK and Big5, a character's second byte may be any from '@' up, such as a bar. */
static bool may_split_a_character(const char *text, char delimiter)
{
    if ((signed char)delimiter < '@' || is_valid_utf8(text))
        return false;
    while (*text && !((text[0] & 0x80) && text[1] == delimiter))
        text++;
    return *text;
}

static csv_grid *read_grid(const char *path, const wk_csv_opts *options)
{
    buffer *file = read_csv_text(path, options->encoding);
    if (!file)
        return NULL;
    const char *text = file->bytes;
    while (strncmp(text, UTF8_MARK, strlen(UTF8_MARK)) == 0)
        text += strlen(UTF8_MARK);
    int64_t line = 1;
    for (; *text && line <= options->skip_lines; line++)
        text = next_line(text);

    /* Excel takes the delimiter from a first line such as "sep=;". */
    char delimiter = options->delimiter;
    size_t prefix = strlen(SEPARATOR_LINE);
    if (strncmp(text, SEPARATOR_LINE, prefix) == 0 && strcspn(text, "\"\r\n") == prefix + 1) {
        delimiter = delimiter ? delimiter : text[prefix];
        text = next_line(text);
        line++;
    }
    delimiter = delimiter ? delimiter : detect_delimiter(text, path);
    if (may_split_a_character(text, delimiter))
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\" is not UTF-8, so a '%c' in it may be half of a character; set "
                         "`encoding` to the file's, such as SHIFT_JIS or WINDOWS-1252",
                         path, delimiter);
    csv_grid *grid = split_csv(file, (size_t)(text - file->bytes), line, delimiter);
    if (grid && grid->broken_line)
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\", line %" PRId64
                         ": a quote is not closed, or the row is over 2 GiB",
                         path, grid->broken_line);
    return grid;
}

wk_table *wk_read_csv(const char *path, const wk_csv_opts *opts)
{
    API_CALL;
    wk_csv_opts options = READ_OPTS(wk_csv_opts, opts);
    if (!READY(path) || !check_options(&options))
        return NULL;
    wk_scope *scope = wk_scope_open();
    csv_grid *grid = read_grid(path, &options);
    wk_table *table = grid ? wk_handle_new_of("wk_table", sizeof *table, destroy_table) : NULL;
    if (table)
        *table = (wk_table){wk_keep(buffer_new()), wk_keep(grid), wk_keep(buffer_new()),
                            options.allow_missing};
    bool found = table && buffer_format(table->path, "%s", path) && find_table(table, &options);
    return wk_scope_return(scope, found ? table : NULL);
}

int64_t wk_table_row_count(const wk_table *table)
{
    API_CALL;
    return PRESENT(table) ? table->grid->row_count : -1;
}

int64_t wk_table_column_count(const wk_table *table)
{
    API_CALL;
    return PRESENT(table) ? BUFFER_COUNT(table->columns, csv_column) : -1;
}

static bool wrap_index(int64_t *index, int64_t count, const char *what)
{
    *index += *index < 0 && *index >= -count ? count : 0;
    return check_index(*index, count, what);
}

int64_t wk_table_line(const wk_table *table, int64_t row)
{
    API_CALL;
    bool valid = PRESENT(table) && wrap_index(&row, wk_table_row_count(table), "row");
    return valid ? table->grid->rows[row].line : -1;
}

const csv_column *table_column_at(const wk_table *table, int64_t column)
{
    bool valid = PRESENT(table) && wrap_index(&column, wk_table_column_count(table), "column");
    return valid ? &BUFFER_ITEMS(table->columns, csv_column)[column] : NULL;
}

bool fail_cell(const wk_table *table, int64_t row, const csv_column *column, const char *fault,
               const char *detail)
{
    const csv_row *found = &table->grid->rows[row];
    const char *name = column->name;
    return fail(WK_ERROR_FORMAT,
                "\"%s\", line %" PRId64 ", column %" PRId64 "%s%.60s%s: \"%.60s\" %s%s",
                table->path->bytes, found->line, column->index + 1, *name ? " (" : "", name,
                *name ? ")" : "", cell_text(found, column->index), fault, detail);
}

const char *wk_table_column_name(const wk_table *table, int64_t column)
{
    API_CALL;
    const csv_column *found = table_column_at(table, column);
    if (found && !is_valid_utf8(found->name))
        return fail_null(WK_ERROR_FORMAT,
                         "\"%s\": the name \"%.60s\" of column %" PRId64 " " SET_ENCODING,
                         table->path->bytes, found->name, found->index + 1);
    return found ? found->name : NULL;
}

const char *wk_table_text(const wk_table *table, int64_t row, int64_t column)
{
    API_CALL;
    const csv_column *found = table_column_at(table, column);
    if (!found || !wrap_index(&row, wk_table_row_count(table), "row"))
        return NULL;
    const char *text = cell_text(&table->grid->rows[row], found->index);
    return is_valid_utf8(text) || fail_cell(table, row, found, SET_ENCODING, "") ? text : NULL;
}

static int64_t count_matches(const wk_table *table, const char *name, bool exactly, int64_t *last)
{
    int64_t count = 0;
    for (int64_t c = 0; c < wk_table_column_count(table); c++) {
        const char *own = table_column_at(table, c)->name;
        if (exactly ? strcmp(own, name) == 0 : same_word(own, name)) {
            count++;
            *last = c;
        }
    }
    return count;
}

int64_t wk_table_find_column(const wk_table *table, const char *name)
{
    API_CALL;
    if (!PRESENT(table) || !PRESENT(name))
        return -1;
    int64_t column = -1, count = count_matches(table, name, true, &column);
    if (count == 0)
        count = count_matches(table, name, false, &column);
    if (count == 1)
        return column;

    /* If a name is not UTF-8, it may be the one that was meant, and its error comes first. */
    wk_scope *scope = wk_scope_open();
    buffer *names = buffer_new();
    for (int64_t c = 0; c < wk_table_column_count(table); c++) {
        const char *own = wk_table_column_name(table, c);
        if (own)
            buffer_format(names, "%s\"%s\"", c > 0 ? ", " : "", own);
    }
    if (names)
        wk_fail(WK_ERROR_ARGUMENT, "\"%s\" has %" PRId64 " columns named \"%s\"; it has %s",
                table->path->bytes, count, name, names->bytes);
    wk_scope_close(scope);
    return -1;
}
