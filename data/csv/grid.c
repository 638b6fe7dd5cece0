/* Cutting text into cells, each of which ends in a NUL where its delimiter was. */
#include <string.h>

#include "data/csv/csv.h"

#define NO_BREAK_SPACE "\xc2\xa0"

/* The text is searched a block at a time. */
typedef signed char block __attribute__((vector_size(CELL_PADDING), aligned(1), may_alias));
typedef uint16_t pairs __attribute__((vector_size(CELL_PADDING)));
typedef uint8_t nibbles __attribute__((vector_size(CELL_PADDING / 2)));

typedef struct splitter {
    char *next;
    int64_t line;
    signed char delimiter;
} splitter;

static void destroy_grid(void *self)
{
    csv_grid *grid = self;
    wk_release(grid->text);
    wk_release(grid->cells);
    wk_release(grid->rows);
}

/* Four bits for each byte of a block, which are set if it is `other` or ends a line. */
static uint64_t find_stops(const char *text, signed char other)
{
    block bytes = *(const block *)text;
    block found = (bytes == other) | (bytes == '\n') | (bytes == '\r') | (bytes == 0);
    return (uint64_t) __builtin_convertvector((pairs)found >> 4, nibbles);
}

static inline char *end_of_cell(char *text, signed char delimiter)
{
    uint64_t stops;
    while (!(stops = find_stops(text, delimiter)))
        text += sizeof(block);
    return text + __builtin_ctzll(stops) / 4;
}

static size_t count_bytes(uint64_t found)
{
    const uint64_t ones = 0x0101010101010101;
    return ((found & ones) + (found >> 4 & ones)) * ones >> 56;
}

/* Counts the most rows and cells that there can be, so that no array needs to grow. */
static bool allocate_grid(csv_grid *grid, const char *text)
{
    size_t rows = 0, cells = 0;
    for (; *text; text += sizeof(block)) {
        rows += count_bytes(~find_stops(text, 0) & find_stops(text + 1, 0));
        cells += count_bytes(find_stops(text, (signed char)grid->delimiter));
    }
    grid->rows = wk_keep(data_allocate(rows, sizeof *grid->rows));
    grid->cells = wk_keep(data_allocate(cells + 1, sizeof *grid->cells));
    return grid->rows && grid->cells;
}

/* Moves to the end of a cell that starts with a quote, and returns the end of its text. The quotes
 * of `"Yes" he said` are text. Across lines that is NULL, lest a stray quote swallow rows. */
static char *take_quoted_cell(splitter *self)
{
    char *open = self->next, *close = open + 1, *to = open;
    while (*(close += strcspn(close, "\"")) && close[1] == '"')
        close += 2;
    self->next = end_of_cell(close, self->delimiter);
    size_t size = (size_t)(close - open);
    if (!*close || close + 1 + strspn(close + 1, " \t") < self->next)
        return !*close || memchr(open, '\n', size) || memchr(open, '\r', size) ? NULL : self->next;
    for (const char *from = open + 1; from < close; from++) {
        from += *from == '"' || (*from == '\r' && from[1] == '\n');
        *to = *from == '\r' ? '\n' : *from;
        self->line += *to++ == '\n';
    }
    return to;
}

static char *trim(char *start, char *end)
{
    while (end > start && (end[-1] == ' ' || end[-1] == '\t' ||
                           (end - start > 1 && memcmp(end - 2, NO_BREAK_SPACE, 2) == 0)))
        end -= end[-1] == NO_BREAK_SPACE[1] ? 2 : 1;
    *end = '\0';
    while (*start == ' ' || *start == '\t' ||
           (*start == NO_BREAK_SPACE[0] && start[1] == NO_BREAK_SPACE[1]))
        start += *start == NO_BREAK_SPACE[0] ? 2 : 1;
    return start;
}

/* Fills in a row and moves past its line's end. Returns how many cells have text, or -1. */
static int64_t take_row(splitter *self, csv_row *row, uint32_t *cells)
{
    int64_t filled = 0;
    for (signed char stop = self->delimiter; stop == self->delimiter;) {
        while (*self->next == ' ' || (*self->next == '\t' && self->delimiter != '\t'))
            self->next++; /* so a run of spaces is one delimiter */
        char *start = self->next;
        bool is_quoted = *start == '"';
        char *end =
            is_quoted ? take_quoted_cell(self) : (self->next = end_of_cell(start, self->delimiter));
        if (!end || end - row->text >= INT32_MAX)
            return -1;
        stop = (signed char)*self->next;
        self->next += (stop != '\0') + (stop == '\r' && self->next[1] == '\n');
        if (start == end && !is_quoted && self->delimiter == ' ')
            break;
        start = trim(start, end);
        cells[row->cell_count++] = (uint32_t)(start - row->text);
        /* A line of two quotes is how a table of one column writes an empty cell. */
        filled += *start || (is_quoted && row->cell_count == 1 && stop != self->delimiter);
    }
    self->line++;
    return filled;
}

csv_grid *split_csv(buffer *text, size_t start, int64_t first_line, char delimiter)
{
    csv_grid *grid = wk_handle_new(sizeof *grid, destroy_grid);
    if (!grid || !buffer_append(text, (char[CELL_PADDING]){0}, CELL_PADDING))
        return NULL;
    *grid = (csv_grid){.text = wk_keep(text), .delimiter = delimiter};
    splitter self = {text->bytes + start, first_line, (signed char)delimiter};
    if (!allocate_grid(grid, self.next))
        return NULL;
    uint32_t *cells = grid->cells;
    for (int64_t filled = 1; *self.next && filled >= 0;) {
        csv_row row = {self.next, cells, self.line, .follows_gap = filled == 0};
        filled = take_row(&self, &row, cells);
        grid->broken_line = filled < 0 ? row.line : 0;
        if (filled > 0) {
            grid->rows[grid->row_count++] = row;
            cells += row.cell_count;
        }
    }
    return grid;
}

const char *next_line(const char *text)
{
    text += strcspn(text, "\r\n");
    text += *text == '\r';
    return text + (*text == '\n');
}

/* Boyer and Moore's vote, in which each cell has a voice unless its row is a comment. */
int64_t usual_width(const csv_grid *grid)
{
    int64_t usual = 1, lead = 0;
    for (const csv_row *row = grid->rows; row < grid->rows + grid->row_count; row++) {
        if (row->cell_count == usual) {
            lead += usual;
        } else if (strcmp(cell_text(row, 0), "#") != 0 && (lead -= row->cell_count) <= 0) {
            usual = row->cell_count;
            lead = -lead;
        }
    }
    return usual;
}
