# libwick, shared and static, from one set of objects.
set(WICK_LAYERS libtensor autograd nn optim io trace plan onnx_format lora onnx_export
                onnx_import quantize)

function(wick_add_objects name)
    add_library(${name} OBJECT ${ARGN})
    target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}
                                              ${PROJECT_BINARY_DIR}/generated)
    target_link_libraries(${name} PUBLIC wick_dependencies)
    set(WICK_OBJECTS ${WICK_OBJECTS} $<TARGET_OBJECTS:${name}> PARENT_SCOPE)
endfunction()

# Adds options to the files in the variable `files`, where the build is optimized.
function(wick_optimize files)
    set_property(SOURCE ${${files}} APPEND PROPERTY COMPILE_OPTIONS "$<${WICK_OPTIMIZED}:${ARGN}>")
endfunction()

list(TRANSFORM WICK_LAYERS APPEND "/*.c" OUTPUT_VARIABLE patterns)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
set(vector_sources ${sources})
list(FILTER vector_sources INCLUDE REGEX "/libtensor/cpu/vector/")
set(integer_sources ${sources})
list(FILTER integer_sources INCLUDE REGEX "/libtensor/cpu/integer/")
list(REMOVE_ITEM sources ${vector_sources} ${integer_sources})
list(FILTER sources EXCLUDE REGEX "/libtensor/(vulkan/|os/system_library)")

set(generated ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated})
add_custom_command(
    OUTPUT ${generated}/onnx.pb-c.c ${generated}/onnx.pb-c.h
    COMMAND ${WICK_PROTOC_C} -I${PROJECT_SOURCE_DIR}/onnx_format --c_out=${generated} onnx.proto
    DEPENDS ${PROJECT_SOURCE_DIR}/onnx_format/onnx.proto)
wick_add_objects(wick_common ${sources} ${generated}/onnx.pb-c.c)

include(cmake/vulkan.cmake)
wick_add_objects(wick_vulkan ${vulkan_sources})
wick_optimize(vulkan_sources -Os)

# Plain loops in the kernels and dtype conversions are worth vectorising. No caller's code runs
# beneath them, so nothing has to unwind them.
set(loop_options -O3 -fno-asynchronous-unwind-tables)
set(loop_sources ${sources})
list(FILTER loop_sources INCLUDE REGEX "/libtensor/(cpu/|tensor/dtype)|/quantize/block_search")
wick_optimize(loop_sources ${loop_options})
# Tracing each comparison in those loops would slow the fuzzers and the tests many times over.
if(WICK_FUZZ)
    set_property(SOURCE ${loop_sources} ${vector_sources} ${integer_sources} APPEND PROPERTY
                 COMPILE_OPTIONS -fno-sanitize=fuzzer-no-link)
endif()

# With a check at each access of its unrolled loops, this file would take minutes to optimize.
if(WICK_SANITIZE MATCHES address)
    set_property(SOURCE ${PROJECT_SOURCE_DIR}/libtensor/cpu/vector/conv_depthwise.c APPEND PROPERTY
                 COMPILE_OPTIONS -O0)
endif()

# Outside the loops, a frame pointer makes both the code and its unwind tables shorter.
set(framed_sources ${sources})
list(REMOVE_ITEM framed_sources ${loop_sources})
wick_optimize(framed_sources -fno-omit-frame-pointer)

# Ops, rules, modules and optimizers pass their work on, so copies of their helpers would gain nothing.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set(thin_sources ${sources})
    list(FILTER thin_sources INCLUDE REGEX "/(libtensor/ops|autograd/rules|nn|optim)/")
    wick_optimize(thin_sources -fno-inline-functions -falign-functions=1)
endif()

# Much code runs once, or spends its time in large kernels.
set(cold_patterns "/(io|trace|onnx_format|lora|onnx_export|onnx_import|quantize)/" "/tensor/formula"
    "/(ops|rules)/(attention|blocks|conv|integer|loss_ctc|matmul_einsum|pad|pool|resample|scan|sort)"
    "/nn/(clone|description|init|state|summary)" "/optim/(schedule|state)"
    "/plan/(measurer|placement|plan[.]|plan_s|ports|program|signature|step|survey|weights|writes)")
list(JOIN cold_patterns "|" cold_pattern)
set(cold_sources ${sources})
list(FILTER cold_sources INCLUDE REGEX ${cold_pattern})
list(REMOVE_ITEM cold_sources ${loop_sources})
wick_optimize(cold_sources -Os)
# These are many small functions, and no forward function runs beneath them. A debugger follows
# their frame pointers.
set(leaf_patterns "/(onnx_format|onnx_export/symbolics|onnx_import/(analyse|load|write)|trace/passes)/"
    "/onnx_export/(term|special_terms|common_nodes|emit|positions|reshape|sizes)")
list(JOIN leaf_patterns "|" leaf_pattern)
list(FILTER cold_sources INCLUDE REGEX ${leaf_pattern})
wick_optimize(cold_sources -fno-asynchronous-unwind-tables)

# With descriptors, finding the thread's state is two instructions in place of a call of the loader.
include(CheckCCompilerFlag)
check_c_compiler_flag(-mtls-dialect=gnu2 WICK_HAS_TLS_DESCRIPTORS)
if(WICK_HAS_TLS_DESCRIPTORS)
    set_property(SOURCE ${PROJECT_SOURCE_DIR}/libtensor/os/thread.c APPEND PROPERTY COMPILE_OPTIONS
                 -mtls-dialect=gnu2)
endif()

# The kernels of vector/ and integer/, once for each variant: see libtensor/cpu/dispatch.h.
macro(wick_add_variant folder variant)
    string(TOLOWER wick_${folder}_${variant} target)
    wick_add_objects(${target} ${${folder}_sources})
    target_compile_definitions(${target} PRIVATE VARIANT_${variant})
    target_compile_options(${target} PRIVATE "$<${WICK_OPTIMIZED}:${loop_options}>" ${ARGN})
endmacro()

# Integer and float64 kernels spell their own unrolling, and gain little from more. CMake would drop
# a second -O2 that stood alone.
set(lean_options "$<${WICK_OPTIMIZED}:SHELL:-O2 -ftree-vectorize>")
# Where nearly every CPU has better kernels, the plain ones are built for size.
set(plain_options $<${WICK_OPTIMIZED}:-Os>)
# Kernels choose their own special cases, so gcc need not copy functions and paths, or pad jumps.
if(CMAKE_C_COMPILER_ID STREQUAL "GNU")
    set(no_copies -fno-ipa-cp-clone -fno-split-paths -fno-tree-partial-pre -falign-jumps=1)
endif()
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
    set(avx2 -mavx2 -mfma -mf16c ${no_copies})
    set(avx512 ${avx2} -mavx512f -mavx512dq -mavx512bw -mavx512vl)
    wick_add_variant(vector AVX2 ${avx2})
    wick_add_variant(integer AVX2 ${avx2} ${lean_options})
    wick_add_variant(vector AVX512 ${avx512})
    wick_add_variant(integer AVX512 ${avx512} -mavx512vnni ${lean_options})
    set(wide_sources ${vector_sources})
    list(FILTER wide_sources INCLUDE REGEX
         "/(activation|arithmetic|math|norm_rows|reduce|softmax|strip|variant)\\.c$")
    wick_add_variant(wide FLOAT64_AVX2 ${avx2} ${plain_options})
    list(FILTER wide_sources EXCLUDE REGEX "/(norm_rows|reduce)\\.c$")
    wick_add_variant(wide FLOAT64_AVX512 ${avx512} ${plain_options})
elseif(CMAKE_SYSTEM_PROCESSOR MATCHES "aarch64|arm64")
    wick_add_variant(vector NEON)
    wick_add_variant(integer NEON ${lean_options})
    wick_add_variant(integer NEON_DOT -march=armv8.2-a+dotprod ${lean_options})
else()
    set(plain_options "")
endif()
wick_add_variant(vector SCALAR ${plain_options})
wick_add_variant(integer SCALAR ${plain_options})
wick_add_variant(vector FLOAT64 ${lean_options} ${no_copies})

add_library(wick SHARED ${WICK_OBJECTS})
add_library(wick::wick ALIAS wick)
set_target_properties(wick PROPERTIES SOVERSION ${WICK_SOVERSION})
target_include_directories(wick PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(wick PRIVATE wick_dependencies)
# The pool's threads outlive a dlclose, so the library must stay mapped.
target_link_options(wick PRIVATE LINKER:-z,nodelete,--gc-sections,-Bsymbolic-functions)
if(WICK_PACKS_RELOCATIONS)
    target_link_options(wick PRIVATE LINKER:-z,pack-relative-relocs)
endif()

# The archive of the shared library `name`. It holds one object whose internal names are local, so
# that none clashes with the host's.
function(wick_add_archive name)
    set(whole ${CMAKE_CURRENT_BINARY_DIR}/${name}_whole.o)
    add_custom_command(
        OUTPUT ${whole}
        COMMAND ${CMAKE_LINKER} -r --unique -o ${whole} ${ARGN}
        COMMAND ${CMAKE_OBJCOPY} --localize-hidden ${whole}
        DEPENDS ${name} ${ARGN}
        COMMAND_EXPAND_LISTS)
    add_library(${name}_static STATIC ${whole})
    add_library(wick::${name}_static ALIAS ${name}_static)
    set_target_properties(${name}_static PROPERTIES OUTPUT_NAME ${name} LINKER_LANGUAGE C
                                                    ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
    target_include_directories(${name}_static
                               PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
endfunction()

wick_add_archive(wick ${WICK_OBJECTS})
target_link_libraries(wick_static PUBLIC $<BUILD_INTERFACE:$<LINK_ONLY:wick_dependencies>>)
# The archive is one object, so only this leaves out what a program does not use.
target_link_options(wick_static INTERFACE $<BUILD_INTERFACE:LINKER:--gc-sections>)
