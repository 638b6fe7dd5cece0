/* Knowing a row of totals by its arithmetic, in whatever language it is labelled. */
#include "data/csv/csv.h"

enum {
    LEAST_TERMS = 4, /* in all sums together; fewer add up by chance */
    LEAST_ROWS_WITH_NO_LABEL = 8,
    LARGEST_SWING = 4 /* of a running sum, as a multiple of its total */
};

static double value_at(const csv_row *row, int64_t column, bool with_comma)
{
    const char *cell = cell_text(row, column);
    number read = read_number(cell);
    return is_missing(cell) ? 0 : with_comma ? read.with_comma : read.with_point;
}

/* A spreadsheet adds up its values before it rounds them. */
static bool is_near(double value, double total)
{
    return fabs(value - total) < 1e-3 * fabs(total);
}

/* An ordinary column is given up within a few rows, and at the first that is too short. */
static bool is_sum(const csv_row *row, const csv_row *last, int64_t column, bool with_comma)
{
    double total = value_at(last, column, with_comma), sum = 0;
    for (; row < last; row++) {
        double value = value_at(row, column, with_comma);
        sum += value;
        if (column >= row->cell_count || !(fabs(value) < fabs(total)) ||
            fabs(sum) > LARGEST_SWING * fabs(total))
            return false;
    }
    return is_near(sum, total);
}

/* 1, 2, 3 and 1, 2, 4, ..., 1024 end in their sums too. */
static bool goes_on_a_series(const csv_row *last, int64_t column, bool with_comma)
{
    double total = value_at(last, column, with_comma);
    double twice = 2 * value_at(last - 1, column, with_comma);
    return is_near(twice, total) || is_near(twice - value_at(last - 2, column, with_comma), total);
}

bool ends_in_sums(const csv_grid *grid)
{
    int64_t above = grid->row_count - 1, lead = 0; /* of the sums over the other numbers */
    const csv_row *last = grid->rows + above;
    if (above < (is_number(cell_text(last, 0)) ? LEAST_ROWS_WITH_NO_LABEL : 2))
        return false;
    bool is_striking = false;
    for (int64_t c = 0; c < last->cell_count; c++) {
        if (!is_number(cell_text(last, c)) || value_at(last, c, false) == 0)
            continue;
        bool with_comma = !is_sum(grid->rows, last, c, false);
        bool adds_up = !with_comma || is_sum(grid->rows, last, c, true);
        lead += adds_up ? 1 : -1;
        is_striking |= adds_up && !goes_on_a_series(last, c, with_comma);
    }
    return is_striking && lead * above >= LEAST_TERMS;
}
