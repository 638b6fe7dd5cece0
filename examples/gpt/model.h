/* GPT-2, from tokens [batch, time] to logits [batch, time, vocabulary]. It has no dropout. */
#ifndef GPT_MODEL_H
#define GPT_MODEL_H

#include <wick/wick.h>

/* From a folder with config.json and model.safetensors, as Hugging Face publishes them. */
wk_module *gpt_load(const char *folder);

/* Writes a file that can replace that model.safetensors. */
wk_status gpt_save(wk_module *model, const char *path);

/* The most tokens that the model reads at once. */
int64_t gpt_context(wk_module *model);

#endif
