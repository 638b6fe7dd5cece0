# cmake -DGLSLANG=... -DSOURCE=NAME.comp -DOUTPUT=NAME.c -P embed_shader.cmake
# Compiles each variant that a shader lists, and writes a C file that defines NAME_shader.
# With an empty GLSLANG, that has no variant.
#
# SPIR-V is packed to half its size. A word of the form 0x000A0BCD, as nearly all are, becomes the
# 16 bits 0xABCD. Any other becomes 0xffff, its upper half and its lower half.
cmake_path(GET SOURCE STEM name)
file(STRINGS ${SOURCE} variants REGEX "^#pragma variants ")
string(REGEX MATCHALL "(float|int)[0-9]+" variants "${variants}")
if(NOT variants)
    message(FATAL_ERROR "${SOURCE} needs a line such as: #pragma variants float32")
endif()

set(text "#include \"libtensor/vulkan/launch.h\"\n")
if(NOT GLSLANG)
    file(WRITE ${OUTPUT} "${text}const shader ${name}_shader = {0};\n")
    file(WRITE ${OUTPUT}.d "${OUTPUT}: ${SOURCE}\n")
    return()
endif()

file(STRINGS ${SOURCE} matrices REGEX "^#extension GL_KHR_cooperative_matrix")
list(LENGTH matrices uses_matrices)
foreach(variant ${variants})
    string(TOUPPER ${variant} macro)
    set(words_file ${OUTPUT}.${variant})
    execute_process(
        COMMAND ${GLSLANG} --quiet --target-env vulkan1.2 -g0 -x -D${macro} -o ${words_file}
                --depfile ${OUTPUT}.d ${SOURCE}
        COMMAND_ERROR_IS_FATAL ANY)
    file(READ ${words_file} words)
    string(REGEX REPLACE "0x000([0-9a-e])0(...)" "0X\\1\\2" words "${words}")
    string(REGEX REPLACE "0x(....)(....)" "0xffff,0x\\1,0x\\2" words "${words}")
    string(APPEND text "static const uint16_t ${variant}[] = {\n${words}};\n")
    string(APPEND members
           ".${variant} = {${variant}, sizeof ${variant} / sizeof(uint16_t), ${uses_matrices}}, ")
endforeach()
file(WRITE ${OUTPUT} "${text}const shader ${name}_shader = {${members}};\n")

file(READ ${OUTPUT}.d dependencies)
string(REPLACE "${words_file}:" "${OUTPUT}:" dependencies "${dependencies}")
file(WRITE ${OUTPUT}.d "${dependencies}")
