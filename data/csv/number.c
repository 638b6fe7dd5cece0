/* Numbers as people and spreadsheets write them: -1.5e3, 1.234,5, 1 234,5, (12), $3, 5% and TRUE.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "data/csv/csv.h"

enum {
    MOST_DIGITS = 400, /* the largest double takes 309 */
    LARGEST_EXPONENT = 100000,
    GROUP_SIZE = 3
};

static const char *const minus_signs[] = {"-", "\u2212", "\u2013", NULL};
static const char *const spaces[] = {" ", "\u00a0", "\u202f", "\u2009", NULL};
static const char *const apostrophes[] = {"'", "\u2019", NULL};
static const char *const currencies[] = {"$", "\u20ac", "\u00a3", "\u00a5", "\u20b9", NULL};

/* The value is digits * 10^exponent. With no decimal mark left, strtod ignores the locale. */
typedef struct scanner {
    const char *next;
    char digits[MOST_DIGITS + sizeof "e-2147483648"];
    int count, exponent;
    bool negative;
} scanner;

static bool take(scanner *s, const char *text)
{
    size_t length = strlen(text);
    bool found = *s->next == *text && strncmp(s->next, text, length) == 0;
    s->next += found ? length : 0;
    return found;
}

static bool take_any(scanner *s, const char *const *texts)
{
    while (*texts && !take(s, *texts))
        texts++;
    return *texts;
}

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static int take_digits(scanner *s)
{
    int before = s->count;
    while (is_digit(*s->next) && s->count < MOST_DIGITS)
        s->digits[s->count++] = *s->next++;
    return s->count - before;
}

/* A mark between thousands, if a digit follows it. */
static bool take_group_mark(scanner *s, char decimal)
{
    const char *start = s->next;
    bool found =
        take(s, decimal == '.' ? "," : ".") || take_any(s, spaces) || take_any(s, apostrophes);
    if (!found || !is_digit(*s->next))
        s->next = start;
    return s->next != start;
}

/* Groups have three digits, except that India's have two before the last. */
static bool take_whole_part(scanner *s, char decimal)
{
    int size = take_digits(s);
    if (size == 0 || size > GROUP_SIZE || s->digits[0] == '0')
        return true;
    bool grouped = false;
    for (; take_group_mark(s, decimal); grouped = true) {
        size = take_digits(s);
        if (size != GROUP_SIZE && (size != GROUP_SIZE - 1 || decimal != '.'))
            return false;
    }
    return !grouped || size == GROUP_SIZE;
}

static bool take_sign(scanner *s)
{
    bool negative = take_any(s, minus_signs);
    if (!negative)
        take(s, "+");
    return negative;
}

static bool take_exponent(scanner *s)
{
    if (!take(s, "e") && !take(s, "E"))
        return true;
    bool negative = take_sign(s), valid = is_digit(*s->next);
    int exponent = 0;
    for (; is_digit(*s->next); s->next++)
        exponent = exponent < LARGEST_EXPONENT ? exponent * 10 + (*s->next - '0') : exponent;
    s->exponent += negative ? -exponent : exponent;
    return valid;
}

static bool take_magnitude(scanner *s, char decimal)
{
    if (!take_whole_part(s, decimal))
        return false;
    if (take(s, (char[]){decimal, '\0'}))
        s->exponent -= take_digits(s);
    return s->count > 0 && take_exponent(s);
}

static bool scan(scanner *s, const char *cell, char decimal)
{
    s->next = cell;
    s->count = s->exponent = 0;
    bool formula = take(s, "=\""); /* how some exports keep a spreadsheet from reformatting */
    take_any(s, apostrophes);
    bool bracketed = take(s, "(");
    s->negative = bracketed || take_sign(s);
    if (take_any(s, currencies)) {
        take_any(s, spaces);
        s->negative = s->negative || take_sign(s);
    }
    if (!take_magnitude(s, decimal))
        return false;
    s->negative = s->negative || take_any(s, minus_signs);
    take_any(s, spaces);
    if (take(s, "%"))
        s->exponent -= 2;
    else
        take_any(s, currencies);
    return (!bracketed || take(s, ")")) && (!formula || take(s, "\"")) && !*s->next;
}

static int lower_case(char c)
{
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

bool same_word(const char *a, const char *b)
{
    while (*a && lower_case(*a) == lower_case(*b))
        a++, b++;
    return !*a && !*b;
}

static double value_of_word(const char *cell)
{
    if (same_word(cell, "true") || same_word(cell, "false"))
        return same_word(cell, "true");
    const char *word = cell + (*cell == '-' || *cell == '+');
    if (same_word(word, "inf") || same_word(word, "infinity"))
        return *cell == '-' ? -INFINITY : INFINITY;
    return NAN;
}

int number_readings(const char *cell)
{
    scanner s;
    if (!isnan(value_of_word(cell)))
        return READS_EITHER_WAY;
    return (scan(&s, cell, '.') ? READS_WITH_POINT : 0) |
           (scan(&s, cell, ',') ? READS_WITH_COMMA : 0);
}

double read_number(const char *cell, char decimal)
{
    scanner s;
    if (!scan(&s, cell, decimal))
        return value_of_word(cell);
    snprintf(s.digits + s.count, sizeof s.digits - (size_t)s.count, "e%d", s.exponent);
    double magnitude = strtod(s.digits, NULL);
    if (isinf(magnitude))
        return NAN;
    return s.negative ? -magnitude : magnitude;
}

bool is_missing(const char *cell)
{
    static const char *const words[] = {"",     "na",   "n/a",  "#n/a", "<na>", "nan",
                                        "-nan", "null", "none", "?",    "-"};
    for (int i = 0; i < COUNT_OF(words); i++) {
        if (same_word(cell, words[i]))
            return true;
    }
    return false;
}
