# libwick_data, shared and static. It uses the public API of libwick alone.
find_package(ZLIB REQUIRED)
find_package(PNG REQUIRED)
find_package(JPEG REQUIRED)
find_library(WEBP_DEMUX_LIBRARY webpdemux REQUIRED)
find_library(WEBP_LIBRARY webp REQUIRED)
find_library(EXIF_LIBRARY exif REQUIRED)
set(image_libraries ${WEBP_DEMUX_LIBRARY} ${WEBP_LIBRARY} ${EXIF_LIBRARY})
find_path(STB_INCLUDE_DIR stb/stb_image.h REQUIRED)
set(dependencies ZLIB::ZLIB PNG::PNG JPEG::JPEG ${image_libraries} m)
# The same, for the installed archive.
set(library_files ${PNG_LIBRARY} ${ZLIB_LIBRARIES} ${JPEG_LIBRARIES} ${image_libraries})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(wick_data_objects OBJECT ${sources})
target_include_directories(wick_data_objects PRIVATE ${PROJECT_SOURCE_DIR}/include
                                                     ${PROJECT_SOURCE_DIR})
target_include_directories(wick_data_objects SYSTEM PRIVATE ${STB_INCLUDE_DIR})
target_link_libraries(wick_data_objects PUBLIC ${dependencies})

add_library(wick_data SHARED)
add_library(wick::wick_data ALIAS wick_data)
set_target_properties(wick_data PROPERTIES SOVERSION ${WICK_SOVERSION}
                                           LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(wick_data PUBLIC wick PRIVATE wick_data_objects)
# A handle's destructor may run after a dlclose.
target_link_options(wick_data PRIVATE LINKER:-z,nodelete,--gc-sections)

wick_add_archive(wick_data $<TARGET_OBJECTS:wick_data_objects>)
target_link_libraries(wick_data_static PUBLIC wick_static PRIVATE "$<BUILD_INTERFACE:${dependencies}>")
