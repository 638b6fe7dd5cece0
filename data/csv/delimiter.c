/* Finding the delimiter: split the top of the file in each way, and see which makes most sense. */
#include <string.h>

#include "data/csv/csv.h"

enum {
    SAMPLE_BYTES = 1 << 16
};

typedef struct trial {
    const csv_grid *grid;
    int64_t width;
    int64_t number_bytes; /* in rows of that width */
    int64_t even_rows;    /* that have that width */
} trial;

static trial try_delimiter(const char *text, char delimiter)
{
    trial result = {.grid = split_csv(text, SAMPLE_BYTES, 1, delimiter)};
    if (!result.grid)
        return result;
    result.width = usual_width(result.grid);
    for (int64_t i = 0; i < BUFFER_COUNT(result.grid->rows, csv_row); i++) {
        const csv_row *row = &BUFFER_ITEMS(result.grid->rows, csv_row)[i];
        if (row->cell_count != result.width)
            continue;
        result.even_rows++;
        for (int64_t column = 0; column < row->cell_count; column++) {
            const char *cell = cell_text(result.grid, row, column);
            result.number_bytes += number_readings(cell) ? (int64_t)strlen(cell) : 0;
        }
    }
    return result;
}

/* "1,5;2,5" splits evenly at commas too, but semicolons leave more of it in numbers. */
static bool is_better(trial a, trial b)
{
    if (a.width <= 1 || b.width <= 1)
        return a.width > b.width;
    return a.number_bytes != b.number_bytes ? a.number_bytes > b.number_bytes
                                            : a.even_rows > b.even_rows;
}

/* Whether whole lines are numbers such as "1,5", under a name that `delimiter` does not split. */
static bool is_one_named_column(const csv_grid *lines, char delimiter)
{
    const csv_row *rows = BUFFER_ITEMS(lines->rows, csv_row);
    for (int64_t i = BUFFER_COUNT(lines->rows, csv_row) - 1; i >= 0; i--) {
        const char *line = cell_text(lines, &rows[i], 0);
        if (!number_readings(line) && !is_missing(line))
            return i < BUFFER_COUNT(lines->rows, csv_row) - 1 && !strchr(line, delimiter) &&
                   (i == 0 || !strchr(cell_text(lines, &rows[i - 1], 0), delimiter));
    }
    return false;
}

static char choose_delimiter(const char *text)
{
    trial lines = try_delimiter(text, NO_DELIMITER), best = lines;
    for (const char *delimiter = "\t;|,"; *delimiter; delimiter++) {
        trial other = try_delimiter(text, *delimiter);
        if (is_better(other, best))
            best = other;
    }
    /* Spaces also stand in names and in numbers, so they need more evidence than the others. */
    trial spaces = try_delimiter(text, ' ');
    if (best.width <= 1 && spaces.width > 1 && spaces.number_bytes > lines.number_bytes)
        best = spaces;
    if (failed() || is_one_named_column(lines.grid, best.grid->delimiter))
        return NO_DELIMITER;
    return best.grid->delimiter;
}

char detect_delimiter(const char *text)
{
    wk_scope *scope = wk_scope_open();
    char delimiter = choose_delimiter(text);
    wk_scope_close(scope);
    return delimiter;
}
