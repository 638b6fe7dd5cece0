# Each file is a program of its name.
file(GLOB programs CONFIGURE_DEPENDS *.c)
if(NOT WICK_MPI)
    list(FILTER programs EXCLUDE REGEX "data_parallel")
endif()
foreach(source ${programs})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE wick wick_data m)
endforeach()

target_sources(lora PRIVATE gpt/text_file.c gpt/tokenizer.c)
target_include_directories(lora PRIVATE ${PROJECT_SOURCE_DIR})

file(GLOB gpt_sources CONFIGURE_DEPENDS gpt/*.c)
add_executable(gpt ${gpt_sources})
target_link_libraries(gpt PRIVATE wick wick_data)

if(WICK_MPI)
    target_link_libraries(data_parallel PRIVATE wick_mpi)
endif()
