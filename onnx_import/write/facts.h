/* What is known of a copied value without running the graph. */
#ifndef ONNX_IMPORT_WRITE_FACTS_H
#define ONNX_IMPORT_WRITE_FACTS_H

#include "onnx_format/schema.h"

typedef struct value_facts {
    int type; /* as in schema.h */
    int rank; /* or ONNX_UNKNOWN_RANK */
} value_facts;

/* From its constant, its dtype and rank, its declaration, or what infer_facts found. */
value_facts facts_of(const onnx_value *value);

/* The size of an axis that counts from 0, or -1 if it is not known to be fixed. */
int64_t known_size(const onnx_value *value, int64_t axis);

/* The elements that a value always has, also behind Identity nodes, or NULL. */
wk_tensor *known_constant(const onnx_value *value);

/* Notes what follows for the outputs of a node of the default domain from its inputs. */
bool infer_facts(arena *memory, const onnx_node *node, const schema *version);

/* Whether `target` has places for the node's operands, and allows their types. One of unknown type
 * may have any that `source` allows, or if that is NULL, any at all. */
bool operands_fit(const onnx_node *node, const schema *source, const schema *target);

/* Whether `word` is among `words`, which have spaces between them. */
bool is_word_in(const char *word, const char *words);

#endif
