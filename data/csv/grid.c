#include <csv.h>
#include <string.h>

#include "data/csv/csv.h"

#define NO_BREAK_SPACE "\xc2\xa0"

typedef struct splitter {
    csv_grid *grid;
    csv_row row;
    bool row_is_open; /* a quoted cell goes on in the next line */
    bool row_has_text;
} splitter;

static void destroy_grid(void *self)
{
    csv_grid *grid = self;
    wk_release(grid->texts);
    wk_release(grid->cells);
    wk_release(grid->rows);
}

static size_t space_at(const char *text, size_t size)
{
    if (size >= 1 && (*text == ' ' || *text == '\t'))
        return 1;
    return size >= 2 && memcmp(text, NO_BREAK_SPACE, 2) == 0 ? 2 : 0;
}

static size_t space_before(const char *end, size_t size)
{
    if (size >= 1 && space_at(end - 1, 1))
        return 1;
    return size >= 2 && space_at(end - 2, 2) == 2 ? 2 : 0;
}

static void end_cell(void *bytes, size_t size, void *context)
{
    splitter *self = context;
    const char *text = bytes ? bytes : "";
    if (!bytes && self->grid->delimiter == ' ')
        return; /* a run of spaces is one delimiter */
    for (size_t space; (space = space_at(text, size)); size -= space)
        text += space;
    for (size_t space; (space = space_before(text + size, size));)
        size -= space;

    buffer_append(self->grid->cells, &self->grid->texts->size, sizeof(size_t));
    buffer_append(self->grid->texts, text, size);
    buffer_append(self->grid->texts, "", 1);
    self->row.cell_count++;
    self->row_has_text |= size > 0;
}

static void end_row(int terminator, void *context)
{
    (void)terminator;
    splitter *self = context;
    if (self->row_has_text)
        buffer_append(self->grid->rows, &self->row, sizeof self->row);
    self->row = (csv_row){.first_cell = BUFFER_COUNT(self->grid->cells, size_t),
                          .follows_gap = !self->row_has_text};
    self->row_is_open = self->row_has_text = false;
}

const char *next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    text += *text == '\r';
    return text + (*text == '\n');
}

/* A quote inside a cell, as in 5" disk, is taken as text. But once a quoted cell has run over a
 * line's end the rules are strict, or a stray quote would silently swallow rows. */
static bool split_line(struct csv_parser *parser, const char *line, splitter *self)
{
    csv_set_opts(parser, CSV_REPALL_NL | CSV_EMPTY_IS_NULL | (self->row_is_open ? CSV_STRICT : 0));
    self->row_is_open = true;
    size_t length = strcspn(line, "\r\n");
    return csv_parse(parser, line, length, end_cell, end_row, self) == length &&
           csv_parse(parser, "\n", 1, end_cell, end_row, self) == 1;
}

csv_grid *split_csv(const char *text, size_t limit, int64_t first_line, char delimiter)
{
    csv_grid *grid = wk_handle_new(sizeof *grid, destroy_grid);
    if (!grid)
        return NULL;
    *grid = (csv_grid){wk_keep(buffer_new()), wk_keep(buffer_new()), wk_keep(buffer_new()),
                       delimiter, 0};
    struct csv_parser parser;
    splitter self = {.grid = grid};
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)delimiter);
    int64_t number = first_line;
    for (const char *line = text; *line && !failed(); line = next_line(line), number++) {
        if (!self.row_is_open && (size_t)(line - text) > limit)
            break;
        if (!self.row_is_open)
            self.row.line = number;
        if (!split_line(&parser, line, &self))
            break;
    }
    if (csv_error(&parser) == CSV_ENOMEM || csv_error(&parser) == CSV_ETOOBIG)
        wk_fail(WK_ERROR_MEMORY, "out of memory for a cell in line %" PRId64, number);
    csv_free(&parser);
    grid->broken_line = self.row_is_open ? self.row.line : 0;
    return failed() ? NULL : grid;
}

const char *cell_text(const csv_grid *grid, const csv_row *row, int64_t column)
{
    if (column >= row->cell_count)
        return "";
    return grid->texts->bytes + BUFFER_ITEMS(grid->cells, size_t)[row->first_cell + column];
}

int64_t usual_width(const csv_grid *grid)
{
    const csv_row *rows = BUFFER_ITEMS(grid->rows, csv_row);
    int64_t count = BUFFER_COUNT(grid->rows, csv_row), widest = 0, usual = 0;
    for (int64_t i = 0; i < count; i++)
        widest = rows[i].cell_count > widest ? rows[i].cell_count : widest;
    int64_t *cells = data_allocate((size_t)widest + 1, sizeof *cells);
    for (int64_t i = 0; cells && i < count; i++) {
        int64_t width = rows[i].cell_count;
        cells[width] += width;
        if (cells[width] >= cells[usual])
            usual = width;
    }
    return usual;
}
