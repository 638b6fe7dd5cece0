/* Tokens 0 to 255 are single bytes. Each line of merges.txt joins two tokens into the next one. */
#include "tokenizer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "text_file.h"

enum {
    BYTES = 256,
    LONGEST_WORD = 256 /* a longer one is cut, since merging takes quadratic time */
};

typedef struct token {
    const char *bytes;
    size_t length;
    int64_t id;
} token;

struct tokenizer {
    token *by_id, *by_bytes;
    size_t count;
    char single_bytes[BYTES];
};

static int compare_tokens(const void *left, const void *right)
{
    const token *a = left, *b = right;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->length);
}

static void add_token(tokenizer *self, const char *bytes, size_t length)
{
    self->by_id[self->count] = (token){bytes, length, (int64_t)self->count};
    self->count++;
}

/* The bytes that are visible in Latin-1 come first. Returns how many those are. */
static int add_single_bytes(tokenizer *self)
{
    int visible_count = 0;
    for (int pass = 0; pass < 2; pass++) {
        visible_count = (int)self->count;
        for (int byte = 0; byte < BYTES; byte++) {
            bool visible = (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
            if (visible == (pass == 0)) {
                self->single_bytes[self->count] = (char)byte;
                add_token(self, &self->single_bytes[self->count], 1);
            }
        }
    }
    return visible_count;
}

/* The file spells a visible byte as that character, and the others as U+0100 and up. This turns a
 * line back into bytes, in place, and returns their number. */
static size_t decode_line(char *line, const char *invisible, int invisible_count)
{
    size_t length = 0;
    for (const unsigned char *c = (unsigned char *)line; *c; c++) {
        int code = *c;
        if (code >= 0xC0 && c[1])
            code = (code & 0x1F) << 6 | (*++c & 0x3F);
        if (code >= BYTES && code < BYTES + invisible_count)
            line[length++] = invisible[code - BYTES];
        else if (code != ' ')
            line[length++] = (char)code;
    }
    return length;
}

tokenizer *tokenizer_load(const char *folder)
{
    char *merges = read_text_in(folder, "merges.txt");
    size_t most = BYTES + 1;
    for (const char *c = merges; c && *c; c++)
        most += *c == '\n' || *c == '\r';
    tokenizer *self = wk_handle_new(sizeof *self, NULL);
    token *tokens = wk_handle_new(2 * most * sizeof *tokens, NULL);
    if (!merges || !self || !tokens)
        return NULL;

    self->by_id = tokens;
    int visible = add_single_bytes(self);
    for (char *line = strtok(merges, "\r\n"); line; line = strtok(NULL, "\r\n")) {
        if (strncmp(line, "#version", 8) != 0)
            add_token(self, line, decode_line(line, self->single_bytes + visible, BYTES - visible));
    }
    self->by_bytes = memcpy(tokens + most, tokens, self->count * sizeof *tokens);
    qsort(self->by_bytes, self->count, sizeof *tokens, compare_tokens);
    return self;
}

typedef enum character_kind {
    END,
    SPACE,
    LETTER,
    DIGIT,
    OTHER
} character_kind;

/* Also stores the character's length. A byte that is not UTF-8 counts as a character. */
static character_kind kind_at(const char *text, size_t *length)
{
    wchar_t c = 0;
    *length = mbrtowc(&c, text, strnlen(text, 4), &(mbstate_t){0});
    if (*length > 4 || *text == '\0') {
        *length = 1;
        return *text ? OTHER : END;
    }
    if (iswspace(c))
        return SPACE;
    if (iswdigit(c))
        return DIGIT;
    return iswalpha(c) ? LETTER : OTHER;
}

/* A word is a contraction, or a run of characters of one kind with at most one space before it. */
static size_t word_length(const char *text)
{
    static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; i < sizeof contractions / sizeof *contractions; i++) {
        if (strncmp(text, contractions[i], strlen(contractions[i])) == 0)
            return strlen(contractions[i]);
    }
    size_t step, end = text[0] == ' ' && kind_at(text + 1, &step) > SPACE, last = 0;
    character_kind kind = kind_at(text + end, &step);
    for (; kind_at(text + end, &step) == kind && end + step <= LONGEST_WORD; end += step)
        last = end;
    /* The last of several spaces goes with the next word. */
    return kind == SPACE && text[end] && last > 0 ? last : end;
}

/* INT64_MAX if those bytes are no token. */
static int64_t find_token(const tokenizer *self, const char *start, const char *end)
{
    token wanted = {start, (size_t)(end - start), 0};
    const token *found =
        bsearch(&wanted, self->by_bytes, self->count, sizeof wanted, compare_tokens);
    return found ? found->id : INT64_MAX;
}

/* Starts from single bytes, and keeps joining the neighbours that make the earliest token. */
static size_t encode_word(const tokenizer *self, const char *word, size_t length, int64_t *ids)
{
    const char *cuts[LONGEST_WORD + 1];
    size_t count = length;
    for (size_t i = 0; i <= count; i++)
        cuts[i] = word + i;
    for (;; count--) {
        int64_t earliest = INT64_MAX;
        size_t cut = 0;
        for (size_t i = 1; i < count; i++) {
            int64_t id = find_token(self, cuts[i - 1], cuts[i + 1]);
            cut = id < earliest ? i : cut;
            earliest = id < earliest ? id : earliest;
        }
        if (cut == 0)
            break;
        memmove(&cuts[cut], &cuts[cut + 1], (count - cut) * sizeof *cuts);
    }
    for (size_t i = 0; i < count; i++)
        ids[i] = find_token(self, cuts[i], cuts[i + 1]);
    return count;
}

wk_tensor *tokenize(const tokenizer *self, const char *text)
{
    int64_t *ids = self && text ? wk_handle_new((strlen(text) + 1) * sizeof *ids, NULL) : NULL;
    if (!ids)
        return NULL;
    size_t count = 0;
    for (size_t length; *text; text += length) {
        length = word_length(text);
        count += encode_word(self, text, length, ids + count);
    }
    return wk_from_array(ids, WK_INT64, WK_DIMS((int64_t)count), NULL);
}

bool print_token(const tokenizer *self, int64_t id)
{
    if (id < 0 || id >= (int64_t)self->count)
        return false;
    fwrite(self->by_id[id].bytes, 1, self->by_id[id].length, stdout);
    fflush(stdout);
    return true;
}
