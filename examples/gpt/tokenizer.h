/* GPT-2's byte-pair encoding, between UTF-8 text and token numbers. */
#ifndef GPT_TOKENIZER_H
#define GPT_TOKENIZER_H

#include <wick/wick.h>

typedef struct tokenizer tokenizer;

/* From the folder's vocab.json, or else its merges.txt. It belongs to the current scope. */
tokenizer *tokenizer_load(const char *folder);

/* An int64 vector. Letters are told from other characters by the locale, which should be UTF-8. */
wk_tensor *tokenize(const tokenizer *self, const char *text);

/* Writes a token's bytes to stdout. Returns false if it has none, as the end of a text has not. */
bool print_token(const tokenizer *self, int64_t id);

#endif
