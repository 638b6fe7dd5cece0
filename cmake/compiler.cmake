# The flags of all of wick's own code.
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# The archive's internal names are made local in machine code, so objects must hold that.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)
if(PROJECT_IS_TOP_LEVEL)
    set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

# A host project that names no build type still gets fast kernels.
set(WICK_OPTIMIZED $<OR:$<CONFIG:Release>,$<CONFIG:>>)
add_compile_options($<$<CONFIG:>:-O2>)
string(REPLACE "-O3" "-O2" CMAKE_C_FLAGS_RELEASE "${CMAKE_C_FLAGS_RELEASE}")

add_compile_definitions(_XOPEN_SOURCE=700 _FILE_OFFSET_BITS=64)
add_compile_options(
    -Wall -Wextra -Wpedantic -Wshadow -Wvla -Wstrict-prototypes -Wmissing-prototypes
    # Products and sums fuse only where a kernel says so, so that compilers agree on the bits.
    -ffp-contract=off -fno-math-errno
    -fno-semantic-interposition -ffunction-sections -fdata-sections)
if(WICK_WERROR)
    add_compile_options(-Werror)
endif()
if(WICK_SANITIZE)
    add_compile_options(-fsanitize=${WICK_SANITIZE} -fno-sanitize-recover=all
                        -fno-omit-frame-pointer)
    add_link_options(-fsanitize=${WICK_SANITIZE})
endif()

# Packed relocations take a bit, not 24 bytes, for each pointer in a table. A linker that lacks them
# only warns, and one that has them does not ask whether the C library can load them.
include(CheckCSourceCompiles)
function(wick_check_packed_relocations)
    set(CMAKE_REQUIRED_LINK_OPTIONS LINKER:--fatal-warnings,-z,pack-relative-relocs)
    check_c_source_compiles("
        #include <features.h>
        _Static_assert(__GLIBC_PREREQ(2, 36), \"\");
        int main(void) { return 0; }" WICK_PACKS_RELOCATIONS)
endfunction()
wick_check_packed_relocations()

# With clang, the sanitized tests include tests/fuzz/, which steers by what the code reaches.
if(WICK_SANITIZE MATCHES "address" AND CMAKE_C_COMPILER_ID STREQUAL "Clang" AND WICK_TESTS
   AND WICK_PROGRAMS)
    set(WICK_FUZZ ON)
    add_compile_options(-fsanitize=fuzzer-no-link)
endif()
