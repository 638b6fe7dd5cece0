# The Vulkan back end: its C files, and its shaders as C files, in the variable vulkan_sources.
set(folder ${PROJECT_SOURCE_DIR}/libtensor/vulkan)
if(NOT WICK_VULKAN)
    set(vulkan_sources ${folder}/absent.c)
    return()
endif()

find_path(WICK_VULKAN_INCLUDE vulkan/vulkan_core.h)
find_program(WICK_GLSLANG NAMES glslangValidator glslang)
if(NOT WICK_VULKAN_INCLUDE OR NOT WICK_GLSLANG OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
    message(FATAL_ERROR "The Vulkan back end needs a 64-bit target, libvulkan-dev and glslang-tools: "
                        "install them, or configure with -DWICK_VULKAN=OFF")
endif()
target_include_directories(wick_dependencies SYSTEM INTERFACE ${WICK_VULKAN_INCLUDE})
target_link_libraries(wick_dependencies INTERFACE ${CMAKE_DL_LIBS})

file(GLOB_RECURSE vulkan_sources CONFIGURE_DEPENDS ${folder}/*.c)
list(REMOVE_ITEM vulkan_sources ${folder}/absent.c)
list(APPEND vulkan_sources ${PROJECT_SOURCE_DIR}/libtensor/os/system_library.c)

set(embed ${PROJECT_SOURCE_DIR}/cmake/embed_shader.cmake)
file(MAKE_DIRECTORY ${generated}/shaders)

# An older glslang cannot compile the shader of cooperative matrices, which is then left out.
set(WICK_NEWER_GLSLANG "" CACHE FILEPATH "A glslang for cooperative matrices, if the usual one is too old")
set(product_matrices_glslang "")
foreach(candidate ${WICK_NEWER_GLSLANG} ${WICK_GLSLANG})
    execute_process(
        COMMAND ${candidate} --target-env vulkan1.2 -o ${generated}/shaders/trial.spv
                ${folder}/shaders/product_matrices.comp
        RESULT_VARIABLE status OUTPUT_QUIET ERROR_QUIET)
    if(status EQUAL 0)
        set(product_matrices_glslang ${candidate})
    endif()
endforeach()
if(NOT product_matrices_glslang)
    message(NOTICE "This glslang is too old for cooperative matrices, which speed up float16 on a "
                   "GPU. To have them, name a newer one with -DWICK_NEWER_GLSLANG=PATH")
endif()

file(GLOB shaders CONFIGURE_DEPENDS ${folder}/shaders/*.comp)
foreach(shader ${shaders})
    cmake_path(GET shader STEM name)
    set(output ${generated}/shaders/${name}.c)
    set(glslang ${WICK_GLSLANG})
    if(name STREQUAL product_matrices)
        set(glslang ${product_matrices_glslang})
    endif()
    add_custom_command(
        OUTPUT ${output}
        COMMAND ${CMAKE_COMMAND} -DGLSLANG=${glslang} -DSOURCE=${shader} -DOUTPUT=${output}
                -P ${embed}
        DEPENDS ${shader} ${embed}
        DEPFILE ${output}.d)
    list(APPEND vulkan_sources ${output})
endforeach()
