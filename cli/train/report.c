#include "cli/train/report.h"

#include <inttypes.h>

#include "cli/train/settings.h"

bool has_quantized_weights(const wk_onnx_info *info)
{
    for (int64_t i = 0; i < info->held.count; i++)
        if (same_text(info->held.items[i].reason, "it is quantized"))
            return true;
    for (int64_t i = 0; i < info->nodes.count; i++)
        if (same_text(info->nodes.items[i].type, "DequantizeLinear"))
            return true;
    return false;
}

/* Nobody expects the scales of quantization to train. */
static void report_held(const wk_onnx_info *info)
{
    int64_t count = 0;
    for (int64_t i = 0; i < info->held.count; i++)
        if (!ends_with(info->held.items[i].reason, "of quantization") && count++ < FEW_HELD)
            note("holding %s", held_text(info, info->held.items[i]));
    if (count > FEW_HELD)
        note("holding %" PRId64 " more, which `wick inspect --parameters` lists", count - FEW_HELD);
}

void report_weights(wk_module *model)
{
    wk_scope *scope = wk_scope_open();
    wk_tensors parameters = wk_parameters(model);
    int64_t tensors = 0, elements = 0;
    for (int64_t i = 0; i < parameters.count; i++) {
        tensors += wk_requires_grad(parameters.items[i]);
        elements += wk_requires_grad(parameters.items[i]) ? wk_numel(parameters.items[i]) : 0;
    }
    const wk_onnx_info *info = wk_onnx_info_of(model);
    if (info) {
        note("training %" PRId64 " numbers in %" PRId64 " tensors%s", elements, tensors,
             tensors < parameters.count
                 ? format(", with %" PRId64 " more frozen", parameters.count - tensors)
                 : "");
        if (!settings.lora)
            report_held(info);
    }
    wk_scope_close(scope);
}
