#include <string.h>

#include "libtensor/base/memory.h"
#include "libtensor/vulkan/gpu.h"

/* The specialisation constants, in the order of their numbers in shaders/kernel.glsl. */
typedef struct specialisation {
    uint32_t group_size, subgroup_size;
    uint32_t constants[CONSTANT_LIMIT];
} specialisation;

typedef struct pipeline_key {
    const packed_spirv *code;
    specialisation values;
} pipeline_key;

typedef struct pipeline {
    struct pipeline *next;
    pipeline_key key;
    VkPipeline handle;
} pipeline;

bool open_pipelines(gpu *self)
{
    pipelines *all = &self->pipelines;
    VkDescriptorSetLayoutBinding args = {0, VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1,
                                         VK_SHADER_STAGE_COMPUTE_BIT, NULL};
    VkDescriptorSetLayoutCreateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                           .bindingCount = 1, .pBindings = &args};
    VkPushConstantRange header = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(launch_header)};
    VkPipelineLayoutCreateInfo layout = {VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                         .setLayoutCount = 1, .pSetLayouts = &all->args_layout,
                                         .pushConstantRangeCount = 1,
                                         .pPushConstantRanges = &header};
    VkResult result =
        self->vk.CreateDescriptorSetLayout(self->device, &set, NULL, &all->args_layout);
    if (!result)
        result = self->vk.CreatePipelineLayout(self->device, &layout, NULL, &all->layout);
    return check_vulkan(self, result, "lay out its pipelines");
}

void close_pipelines(gpu *self)
{
    pipelines *all = &self->pipelines;
    for (size_t i = 0; i < all->made.capacity; i++) {
        for (pipeline *each = all->made.entries[i].value, *next; each; each = next) {
            next = each->next;
            self->vk.DestroyPipeline(self->device, each->handle, NULL);
            memory_free(each);
        }
    }
    map_free(&all->made);
    self->vk.DestroyPipelineLayout(self->device, all->layout, NULL);
    self->vk.DestroyDescriptorSetLayout(self->device, all->args_layout, NULL);
}

/* cmake/embed_shader.cmake has the format. It returns the number of words. */
static size_t unpack_spirv(const packed_spirv *code, uint32_t *words)
{
    size_t count = 0;
    for (const uint16_t *item = code->items; item < code->items + code->count; item++) {
        if (*item == UINT16_MAX) {
            words[count++] = (uint32_t)item[1] << 16 | item[2];
            item += 2;
        } else {
            words[count++] = (uint32_t)(*item >> 12) << 16 | (*item & 0xfff);
        }
    }
    return count;
}

static VkResult compile(gpu *self, const pipeline_key *key, uint32_t *words, VkPipeline *handle)
{
    VkShaderModuleCreateInfo source = {VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                       .codeSize = unpack_spirv(key->code, words) * sizeof *words,
                                       .pCode = words};
    VkShaderModule module;
    VkResult result = self->vk.CreateShaderModule(self->device, &source, NULL, &module);
    if (result)
        return result;
    VkSpecializationMapEntry entries[sizeof key->values / sizeof(uint32_t)];
    for (uint32_t i = 0; i < COUNT_OF(entries); i++)
        entries[i] = (VkSpecializationMapEntry){i, i * sizeof(uint32_t), sizeof(uint32_t)};
    VkSpecializationInfo values = {COUNT_OF(entries), entries, sizeof key->values, &key->values};
    VkComputePipelineCreateInfo request = {
        VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = module, .pName = "main",
                  .pSpecializationInfo = &values},
        .layout = self->pipelines.layout};
    if (key->code->uses_matrices)
        request.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    result =
        self->vk.CreateComputePipelines(self->device, VK_NULL_HANDLE, 1, &request, NULL, handle);
    self->vk.DestroyShaderModule(self->device, module, NULL);
    return result;
}

static VkPipeline add_pipeline(gpu *self, const pipeline_key *key, uint64_t hash)
{
    pipeline *made = memory_zeroed(1, sizeof *made);
    uint32_t *words = made ? memory_allocate(key->code->count * sizeof *words) : NULL;
    bool is_compiled =
        words && check_vulkan(self, compile(self, key, words, &made->handle), "compile a kernel");
    memory_free(words);
    if (is_compiled) {
        made->key = *key;
        made->next = map_get(&self->pipelines.made, hash);
        if (map_put(&self->pipelines.made, hash, made))
            return made->handle;
        self->vk.DestroyPipeline(self->device, made->handle, NULL);
    }
    memory_free(made);
    return VK_NULL_HANDLE;
}

static const packed_spirv *choose_variant(const launch *work)
{
    const shader *source = work->shader;
    if (work->dtype == WK_FLOAT64 && source->float64.items)
        return &source->float64;
    if (!is_floating(work->dtype) && source->int64.items)
        return &source->int64;
    return source->float32.items ? &source->float32 : &source->int64;
}

VkPipeline find_pipeline(gpu *self, const launch *work)
{
    pipeline_key key = {choose_variant(work),
                        {.group_size = work->group_size ? (uint32_t)work->group_size : GROUP_SIZE,
                         .subgroup_size = (uint32_t)self->adapter.traits.subgroup_size}};
    _Static_assert(sizeof key == sizeof key.code + sizeof key.values, "a key has no padding");
    memcpy(key.values.constants, work->constants, sizeof work->constants);
    uint64_t hash = hash_bytes(0, &key, sizeof key);
    for (const pipeline *each = map_get(&self->pipelines.made, hash); each; each = each->next) {
        if (memcmp(&each->key, &key, sizeof key) == 0)
            return each->handle;
    }
    return add_pipeline(self, &key, hash);
}

static VkResult make_args_set(gpu *self, args_page *page)
{
    VkDescriptorPoolSize size = {VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, 1};
    VkDescriptorPoolCreateInfo pool = {VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO, .maxSets = 1,
                                       .poolSizeCount = 1, .pPoolSizes = &size};
    VkResult result = self->vk.CreateDescriptorPool(self->device, &pool, NULL, &page->pool);
    VkDescriptorSetAllocateInfo set = {VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO, NULL,
                                       page->pool, 1, &self->pipelines.args_layout};
    return result ? result : self->vk.AllocateDescriptorSets(self->device, &set, &page->set);
}

bool open_args_page(gpu *self, size_t size, args_page *page)
{
    VkResult result = make_allocation(self, FOR_ARGS, size + ARGS_LIMIT, &page->memory);
    if (!check_vulkan(self, result ? result : make_args_set(self, page), "hold kernels' arguments"))
        return false;
    VkDescriptorBufferInfo window = {page->memory.buffer, 0, ARGS_LIMIT};
    VkWriteDescriptorSet write = {
        VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET, .dstSet = page->set, .descriptorCount = 1,
        .descriptorType = VK_DESCRIPTOR_TYPE_UNIFORM_BUFFER_DYNAMIC, .pBufferInfo = &window};
    self->vk.UpdateDescriptorSets(self->device, 1, &write, 0, NULL);
    return true;
}

void close_args_page(gpu *self, args_page *page)
{
    self->vk.DestroyDescriptorPool(self->device, page->pool, NULL);
    free_allocation(self, &page->memory);
}
