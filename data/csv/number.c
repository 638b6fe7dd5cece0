/* Numbers as people and spreadsheets write them: -1.5e3, 1.234,5, 1 234,5, (12), $3, 5% and TRUE.
 * Each becomes the nearest double, whatever the locale. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "data/csv/csv.h"

#define DIGITS "0123456789"
#define MINUS_SIGNS "-\u2212\u2013"
#define SPACES " \u00a0\u202f\u2009"
#define CURRENCIES "$\u20ac\u00a3\u00a5\u20b9"

enum {
    LONGEST_NUMBER = 400, /* the largest double takes 309 digits */
    WORD_DIGITS = 19,     /* that always fit in 64 bits */
    GROUP_SIZE = 3
};

/* clang-format off */
static const uint64_t fives[] = {
    1, 5, 25, 125, 625, 3125, 15625, 78125, 390625, 1953125, 9765625, 48828125, 244140625,
    1220703125, 6103515625, 30517578125, 152587890625, 762939453125, 3814697265625, 19073486328125,
    95367431640625, 476837158203125, 2384185791015625, 11920928955078125, 59604644775390625,
    298023223876953125, 1490116119384765625, 7450580596923828125};
/* clang-format on */

/* Appends digits to `value`, which may wrap around, and returns their count. It takes up to eight
 * at once, by joining neighbours three times. */
static inline int64_t take_digits(const char **next, uint64_t *value)
{
    const char *start = *next;
    for (int count = 8; count == 8; *next += count) {
        uint64_t word;
        memcpy(&word, *next, sizeof word);
        word ^= 0x3030303030303030;
        uint64_t others = (word | (word + 0x7676767676767676)) & 0x8080808080808080;
        count = others ? __builtin_ctzll(others) / 8 : 8;
        word = word << (32 - 4 * count) << (32 - 4 * count);
        word = (word * 10 + (word >> 8)) & 0x00ff00ff00ff00ff;
        word = (word * 100 + (word >> 16)) & 0x0000ffff0000ffff;
        *value = *value * (fives[count] << count) + (uint32_t)(word * 10000 + (word >> 32));
    }
    return *next - start;
}

/* digits / 10^places. One division, of doubles if both are exact, gives the right rounding. */
static inline double divided(uint64_t digits, int places)
{
    uint64_t five = fives[places];
    if (digits == 0 || (digits | five) >> 50 == 0)
        return (double)(int64_t)digits / ((double)(int64_t)five * (1 << places));
    int up = __builtin_clzll(digits), down = __builtin_clzll(five);
    __uint128_t dividend = (__uint128_t)(digits << up) << 62;
    uint64_t quotient = (uint64_t)(dividend / (five << down));
    quotient |= (uint64_t)dividend != quotient * (five << down); /* a remainder breaks a tie */
    union {
        uint64_t bits;
        double value;
    } power_of_two = {(uint64_t)(1023 + down - up - 62 - places) << 52};
    return (double)(int64_t)quotient * power_of_two.value;
}

/* Given no decimal mark, strtod ignores the locale. */
static double by_strtod(const char *text, int64_t whole, int64_t places, int64_t exponent)
{
    char plain[LONGEST_NUMBER + sizeof "e-9223372036854775808"];
    if (whole + places > LONGEST_NUMBER)
        return NAN;
    snprintf(plain, sizeof plain, "%.*s%.*se%" PRId64, (int)whole, text, (int)places,
             text + whole + 1, exponent);
    double value = strtod(plain, NULL);
    return isinf(value) ? NAN : value;
}

/* What programs write, times 10^exponent: a minus, digits with one mark, and an exponent. */
__attribute__((always_inline)) static inline bool read_plain(const char *text, int64_t exponent,
                                                             number *read)
{
    const char *start = text + (*text == '-'), *next = start;
    uint64_t digits = 0, power = 0;
    int64_t whole = take_digits(&next, &digits);
    int mark = *next == '.' || *next == ',' ? *next++ : 0;
    int64_t places = mark ? take_digits(&next, &digits) : 0;
    bool is_grouped = places == GROUP_SIZE && !*next && *start > '0' && whole <= GROUP_SIZE;
    if (*next == 'e' || *next == 'E') {
        const char *sign = next + 1;
        next = sign + (*sign == '-' || *sign == '+');
        int64_t length = take_digits(&next, &power);
        if (length == 0 || length >= WORD_DIGITS)
            return false;
        exponent += *sign == '-' ? -(int64_t)power : (int64_t)power;
    }
    if (*next || whole + places == 0 || (mark == ',' && places == 0))
        return false;
    exponent -= places;
    bool is_short = whole + places - (*start == '0') <= WORD_DIGITS && exponent <= 0 &&
                    exponent > -COUNT_OF(fives);
    double sign = (const double[]){1, -1}[*text == '-']; /* a branch would be mispredicted */
    double value = sign * (is_short ? divided(digits, (int)-exponent)
                                    : by_strtod(start, whole, places, exponent));
    double other = !mark ? value : is_grouped ? sign * (double)digits : NAN;
    *read = mark == ',' ? (number){other, value} : (number){value, other};
    return true;
}

/* Moves past one of the UTF-8 characters in `choices`, and returns its place there, or NULL. */
static const char *take(const char **next, const char *choices)
{
    for (size_t size; *choices; choices += size) {
        size = !(*choices & 0x80) ? 1 : *choices & 0x20 ? 3 : 2;
        if (**next == *choices && strncmp(*next, choices, size) == 0) {
            *next += size;
            return choices;
        }
    }
    return NULL;
}

/* Copies a magnitude without the marks between its thousands, which must all be alike. Groups have
 * three digits, except that India's have two before the last. */
static bool copy_magnitude(const char **next, char *plain, char decimal)
{
    const char *marks = decimal == '.' ? ",'\u2019" SPACES : ".'\u2019" SPACES, *first = NULL;
    size_t size = strspn(*next, DIGITS);
    for (bool may_group = **next > '0'; may_group && size > 0 && size <= GROUP_SIZE;) {
        const char *group = *next + size, *mark = take(&group, marks);
        if (!mark || strspn(group, DIGITS) == 0)
            break;
        if (first && (mark != first || size < GROUP_SIZE - (*mark == ',')))
            return false;
        strncat(plain, *next, size);
        first = mark;
        size = strspn(*next = group, DIGITS);
    }
    size_t rest = strspn(*next, DIGITS ".,eE+-");
    rest -= rest > 0 && (*next)[rest - 1] == '-';
    strncat(plain, *next, rest);
    *next += rest;
    return (!first || size == GROUP_SIZE) && *plain != '-';
}

/* What spreadsheets write: groups, other signs, a currency or a percent sign. */
static double read_formatted(const char *next, char decimal)
{
    char plain[LONGEST_NUMBER + CELL_PADDING] = "";
    bool bracketed = take(&next, "(");
    bool negative = bracketed || (!take(&next, "+") && take(&next, MINUS_SIGNS));
    if (take(&next, CURRENCIES)) {
        take(&next, SPACES);
        negative = negative || take(&next, MINUS_SIGNS);
    }
    if (strlen(next) > LONGEST_NUMBER || !copy_magnitude(&next, plain, decimal))
        return NAN;
    negative = negative || take(&next, MINUS_SIGNS);
    take(&next, SPACES);
    bool percent = !take(&next, CURRENCIES) && take(&next, "%");
    number read;
    if ((bracketed && !take(&next, ")")) || *next || !read_plain(plain, percent ? -2 : 0, &read))
        return NAN;
    return (negative ? -1 : 1) * (decimal == '.' ? read.with_point : read.with_comma);
}

bool same_word(const char *a, const char *b)
{
    while (*a && (*a == *b || ((*a ^ *b) == 'a' - 'A' && (*a | *b) >= 'a' && (*a | *b) <= 'z')))
        a++, b++;
    return !*a && !*b;
}

number read_number(const char *cell)
{
    number read;
    if (read_plain(cell, 0, &read))
        return read;
    const char *word = cell + (*cell == '-' || *cell == '+');
    double value = same_word(cell, "true");
    if (same_word(word, "inf") || same_word(word, "infinity"))
        value = *cell == '-' ? -INFINITY : INFINITY;
    if (value != 0 || same_word(cell, "false"))
        return (number){value, value};
    return (number){read_formatted(cell, '.'), read_formatted(cell, ',')};
}

bool is_number(const char *cell)
{
    number read = read_number(cell);
    return !isnan(read.with_point) || !isnan(read.with_comma);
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
