/* vocab.json lists the tokens, in the order in which pairs were joined to make them. Without it,
 * tokens 0 to 255 are single bytes, and each line of merges.txt joins two into the next one. */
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
    token *tokens; /* sorted by their bytes */
    size_t count;
    char single_bytes[BYTES];
    int visible_count;
    bool splits_digits;
};

static int compare_tokens(const void *left, const void *right)
{
    const token *a = left, *b = right;
    if (a->length != b->length)
        return a->length < b->length ? -1 : 1;
    return memcmp(a->bytes, b->bytes, a->length);
}

static void add_token(tokenizer *self, const char *bytes, size_t length, int64_t id)
{
    self->tokens[self->count++] = (token){bytes, length, id};
}

static bool is_visible(int byte)
{
    return (byte > 32 && byte < 127) || (byte > 160 && byte != 173);
}

/* The bytes that are visible in Latin-1 come first. */
static void order_bytes(tokenizer *self)
{
    for (int pass = 0, count = 0; pass < 2; pass++) {
        self->visible_count = count;
        for (int byte = 0; byte < BYTES; byte++) {
            if (is_visible(byte) == (pass == 0))
                self->single_bytes[count++] = (char)byte;
        }
    }
}

/* Takes a character of up to two bytes off the text, or one that JSON has escaped. */
static int next_character(const char **text, bool is_json)
{
    const unsigned char *c = (const unsigned char *)*text;
    if (is_json && c[0] == '\\' && c[1] == 'u' && strnlen(*text, 6) == 6) {
        *text += 6;
        return (int)strtol((char[]){(char)c[2], (char)c[3], (char)c[4], (char)c[5], 0}, NULL, 16);
    }
    bool is_pair = c[1] && (c[0] >= 0xC0 || (is_json && c[0] == '\\'));
    *text += 1 + is_pair;
    return !is_pair ? c[0] : c[0] == '\\' ? c[1] : (c[0] & 0x1F) << 6 | (c[1] & 0x3F);
}

/* The files spell a visible byte as that character, and the others as U+0100 and up. This turns a
 * line or a JSON string back into bytes, in place, and returns where it ended. */
static char *decode(const tokenizer *self, char *text, bool is_json, size_t *length)
{
    const char *next = text;
    for (*length = 0; *next && !(is_json && *next == '"');) {
        int code = next_character(&next, is_json), place = self->visible_count + code - BYTES;
        if (code >= BYTES && place < BYTES)
            text[(*length)++] = self->single_bytes[place];
        else if (code != ' ')
            text[(*length)++] = (char)code;
    }
    return text + (next - text);
}

static void read_merges(tokenizer *self, char *text)
{
    for (int i = 0; i < BYTES; i++)
        add_token(self, &self->single_bytes[i], 1, i);
    for (char *line = strtok(text, "\r\n"); line; line = strtok(NULL, "\r\n")) {
        size_t length;
        if (strncmp(line, "#version", 8) != 0 && decode(self, line, false, &length))
            add_token(self, line, length, (int64_t)self->count);
    }
}

/* Tokens such as <|endoftext|> stand for no text, and are left out. */
static void read_vocabulary(tokenizer *self, char *text)
{
    for (char *key; text && (key = strchr(text, '"'));) {
        size_t length;
        text = strchr(decode(self, ++key, true, &length), ':');
        if (text && !(length > 4 && strncmp(key, "<|", 2) == 0))
            add_token(self, key, length, strtol(++text, NULL, 10));
    }
}

tokenizer *tokenizer_load(const char *folder)
{
    bool has_vocabulary = has_file(folder, "vocab.json");
    char *text = read_text_in(folder, has_vocabulary ? "vocab.json" : "merges.txt");
    const char *rules =
        has_file(folder, "tokenizer.json") ? read_text_in(folder, "tokenizer.json") : "";
    size_t most = BYTES + 1;
    for (const char *c = text; c && *c; c++)
        most += has_vocabulary ? *c == ':' : *c == '\n' || *c == '\r';
    tokenizer *self = wk_handle_new(sizeof *self, NULL);
    token *tokens = wk_handle_new(most * sizeof *tokens, NULL);
    if (!text || !rules || !self || !tokens)
        return NULL;

    self->tokens = tokens;
    self->splits_digits = strstr(rules, "\"individual_digits\": true");
    order_bytes(self);
    (has_vocabulary ? read_vocabulary : read_merges)(self, text);
    qsort(tokens, self->count, sizeof *tokens, compare_tokens);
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

static bool is_cut(const tokenizer *self, const char *text)
{
    return self->splits_digits && *text >= '0' && *text <= '9';
}

/* A word is a contraction, or a run of characters of one kind with at most one space before it.
 * Some tokenizers first cut the text at each digit. */
static size_t word_length(const tokenizer *self, const char *text)
{
    static const char *const contractions[] = {"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"};
    for (size_t i = 0; i < sizeof contractions / sizeof *contractions; i++) {
        if (strncmp(text, contractions[i], strlen(contractions[i])) == 0)
            return strlen(contractions[i]);
    }
    if (is_cut(self, text))
        return 1;
    size_t step, last = 0;
    size_t end = text[0] == ' ' && kind_at(text + 1, &step) > SPACE && !is_cut(self, text + 1);
    character_kind kind = kind_at(text + end, &step);
    for (; kind_at(text + end, &step) == kind && end + step <= LONGEST_WORD; end += step)
        last = end;
    /* The last of several spaces goes with the next word. */
    return kind == SPACE && text[end] && !is_cut(self, text + end) && last > 0 ? last : end;
}

/* INT64_MAX if those bytes are no token. */
static int64_t find_token(const tokenizer *self, const char *start, const char *end)
{
    token wanted = {start, (size_t)(end - start), 0};
    const token *found = bsearch(&wanted, self->tokens, self->count, sizeof wanted, compare_tokens);
    return found ? found->id : INT64_MAX;
}

/* Starts from single bytes, and keeps joining the neighbours that make the earliest token. */
static size_t encode_word(const tokenizer *self, const char *word, size_t length, int64_t *ids)
{
    const char *cuts[LONGEST_WORD + 1];
    char known[LONGEST_WORD]; /* a vocabulary may lack bytes that its texts never had */
    size_t count = 0;
    for (size_t i = 0; i < length; i++) {
        known[count] = word[i];
        count += find_token(self, word + i, word + i + 1) != INT64_MAX;
    }
    for (size_t i = 0; i <= count; i++)
        cuts[i] = known + i;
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
        length = word_length(self, text);
        count += encode_word(self, text, length, ids + count);
    }
    return wk_from_array(ids, WK_INT64, WK_DIMS((int64_t)count), NULL);
}

bool print_token(const tokenizer *self, int64_t id)
{
    for (size_t i = 0; self && i < self->count; i++) {
        if (self->tokens[i].id == id) {
            fwrite(self->tokens[i].bytes, 1, self->tokens[i].length, stdout);
            fflush(stdout);
            return true;
        }
    }
    return false;
}
