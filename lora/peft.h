/* PEFT's folder for an adapter. */
#ifndef LORA_PEFT_H
#define LORA_PEFT_H

#include <wick/save.h>

#include "io/header_json.h"
#include "lora/layers.h"

#define PEFT_WEIGHTS "adapter_model.safetensors"
#define PEFT_CONFIG "adapter_config.json"
#define PEFT_ROOT "base_model.model." /* how each tensor's name starts */

/* PEFT wraps an attention layer, whose own members are then within this one. */
#define PEFT_WRAPPED "base_layer."

/* Earlier versions apply the adapter of that layer's `out_proj` twice. */
#define PEFT_VERSION "0.22.0"

#endif
