/* Finding the delimiter: split the top of the file in each way, and see which leaves numbers. */
#include <string.h>

#include "data/csv/csv.h"

enum {
    SAMPLE_BYTES = 1 << 16,
    NO_DELIMITER = '\1' /* each line is one cell */
};

typedef struct trial {
    const csv_grid *grid;
    int64_t width, even_rows; /* the usual width, and how many rows have it */
    size_t number_bytes;      /* in those rows */
    bool has_row_of_numbers;
} trial;

static trial try_delimiter(const char *text, char delimiter)
{
    buffer *sample = buffer_new();
    buffer_append(sample, text, (size_t)(next_line(text + strnlen(text, SAMPLE_BYTES)) - text));
    const csv_grid *grid = split_csv(sample, 0, 1, delimiter);
    trial result = {grid, .width = grid ? usual_width(grid) : 0};
    for (int64_t i = 0; grid && i < grid->row_count; i++) {
        bool is_even = grid->rows[i].cell_count == result.width, are_numbers = is_even;
        for (int64_t c = 0; is_even && c < result.width; c++) {
            const char *cell = cell_text(&grid->rows[i], c);
            bool counts = is_number(cell) && !strchr(cell, ' '); /* "1 200" may be two cells */
            result.number_bytes += counts ? strlen(cell) : 0;
            are_numbers &= counts;
        }
        result.even_rows += is_even;
        result.has_row_of_numbers |= are_numbers;
    }
    return result;
}

static void fail_ambiguous(const char *path)
{
    wk_fail(WK_ERROR_FORMAT,
            "\"%s\" is ambiguous: its commas or spaces may stand between cells or inside them; set "
            "`delimiter` to ',' or ' ', or to ';' if there is one column",
            path);
}

/* "1,5;2,5" splits evenly at commas too, but semicolons leave more of it in numbers. */
static bool is_better(trial a, trial b)
{
    if (a.width <= 1 || b.width <= 1)
        return a.width > b.width;
    return a.number_bytes != b.number_bytes ? a.number_bytes > b.number_bytes
                                            : a.even_rows > b.even_rows;
}

/* Spaces also stand in text, so they need more evidence: "room 12,5" has two cells either way. */
static bool are_spaces_better(trial spaces, trial best, const char *path)
{
    if (spaces.number_bytes == 0 || !is_better(spaces, best))
        return false;
    if (best.width <= 1 || spaces.has_row_of_numbers)
        return best.width <= 1 || spaces.even_rows >= best.even_rows;
    bool rivals_commas = best.grid->delimiter == ',' && spaces.number_bytes > best.number_bytes;
    if (rivals_commas && spaces.even_rows == best.even_rows)
        fail_ambiguous(path);
    return rivals_commas && spaces.even_rows > best.even_rows;
}

/* Lines such as "1,5" under a single name are one column, unless that name could be a title. */
static char check_for_one_column(const csv_grid *lines, const csv_grid *split, const char *path)
{
    int64_t last = lines->row_count - 1, name = last;
    while (name >= 0 && (is_number(cell_text(&lines->rows[name], 0)) ||
                         is_missing(cell_text(&lines->rows[name], 0))))
        name--;
    if (name < 0 || name == last || split->row_count <= last || split == lines ||
        split->rows[name].cell_count > 1 || *cell_text(&split->rows[name], 0) == '#')
        return split->delimiter;
    if (split->delimiter == ' ' || split->rows[name + 1].follows_gap ||
        (name > 0 && split->rows[name - 1].cell_count > 1))
        fail_ambiguous(path);
    return NO_DELIMITER;
}

char detect_delimiter(const char *text, const char *path)
{
    wk_scope *scope = wk_scope_open();
    trial lines = try_delimiter(text, NO_DELIMITER), best = lines,
          spaces = try_delimiter(text, ' ');
    for (const char *delimiter = "\t;|,"; *delimiter; delimiter++) {
        trial other = try_delimiter(text, *delimiter);
        best = is_better(other, best) ? other : best;
    }
    best = !failed() && are_spaces_better(spaces, best, path) ? spaces : best;
    char delimiter = failed() ? NO_DELIMITER : check_for_one_column(lines.grid, best.grid, path);
    wk_scope_close(scope);
    return delimiter;
}
