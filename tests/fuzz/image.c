/* The target for PNG, JPEG, WebP and BMP files. */
#include <arpa/inet.h>
#include <png.h>
#include <stdio.h>
#include <string.h>
#include <webp/encode.h>
#include <zlib.h>

#include <jpeglib.h>

#include "tests/fuzz/fuzz.h"

enum {
    HEIGHT = 9,
    WIDTH = 11,
    EXIF_HEADER_SIZE = 6,
    PNG_SIGNATURE_SIZE = 8,
    CHUNK_FRAME_SIZE = 12 /* the length, the type and the checksum */
};

/* An orientation of 6, and a link to a second directory that holds a maker's note. */
static uint8_t exif[] = "Exif\0\0II*\0\x08\0\0\0\2\0"
                        "\x12\1\3\0\1\0\0\0\6\0\0\0"
                        "\x69\x87\4\0\1\0\0\0\x26\0\0\0\0\0\0\0\1\0"
                        "\x7c\x92\7\0\4\0\0\0note\0\0\0";
#define XMP "http://ns.adobe.com/xap/1.0/\0<x tiff:Orientation=\"3\"/>"

static uint8_t *noise(void)
{
    static uint8_t row[WIDTH * 8];
    for (size_t i = 0; i < sizeof row; i++)
        row[i] = (uint8_t)choose(256);
    return row;
}

static void write_png(int color, int depth, int interlace)
{
    static const png_color palette[16] = {{255, 0, 0}, {0, 255, 0}};
    FILE *file = fopen(next_seed_path(), "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    REQUIRE(file && info);
    png_init_io(png, file);
    png_set_compression_level(png, interlace ? Z_BEST_SPEED : Z_NO_COMPRESSION);
    png_set_IHDR(png, info, WIDTH, HEIGHT, depth, color, interlace, 0, 0);
    if (color == PNG_COLOR_TYPE_PALETTE)
        png_set_PLTE(png, info, palette, COUNT_OF(palette));
    if (!(color & PNG_COLOR_MASK_ALPHA))
        png_set_tRNS(png, info, noise(), 1, &(png_color_16){0});
    png_set_gAMA(png, info, 0.5);
    png_text hex = {PNG_TEXT_COMPRESSION_NONE, "Raw profile type exif",
                    .text = "\nexif\n4\n49492a00\n"};
    if (interlace)
        png_set_text(png, info, &hex, 1);
    else
        png_set_eXIf_1(png, info, sizeof exif - EXIF_HEADER_SIZE, exif + EXIF_HEADER_SIZE);
    png_write_info(png, info);
    for (int rows = png_set_interlace_handling(png) * HEIGHT; rows > 0; rows--)
        png_write_row(png, noise());
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    REQUIRE(fclose(file) == 0);
}

static void write_jpeg(J_COLOR_SPACE color, int channels, bool progressive, bool arithmetic)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct jpeg = {.err = jpeg_std_error(&errors)};
    FILE *file = fopen(next_seed_path(), "wb");
    REQUIRE(file);
    jpeg_create_compress(&jpeg);
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_height = HEIGHT;
    jpeg.image_width = WIDTH;
    jpeg.input_components = channels;
    jpeg.in_color_space = color;
    jpeg_set_defaults(&jpeg);
    jpeg.optimize_coding = !arithmetic;
    jpeg.arith_code = arithmetic;
    jpeg.restart_interval = channels == 1;
    if (progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    if (progressive)
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, (const JOCTET *)XMP, sizeof XMP);
    else
        jpeg_write_marker(&jpeg, JPEG_APP0 + 1, exif, sizeof exif);
    for (int y = 0; y < HEIGHT; y++)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){noise()}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    REQUIRE(fclose(file) == 0);
}

/* Each number takes four bytes, the lowest first. */
#define PUT(file, ...) fwrite((uint32_t[]){__VA_ARGS__}, sizeof((uint32_t[]){__VA_ARGS__}), 1, file)
#define TAG(text) ((uint32_t)(text)[0] | (text)[1] << 8 | (text)[2] << 16 | (text)[3] << 24)

static void write_webp(bool lossless, bool animated)
{
    enum {
        RIFF_SIZE = 12,
        FRAME_SIZE = 16,
        HAS_EXIF = 8,
        IS_ANIMATED = 2
    };
    uint8_t pixels[HEIGHT][WIDTH * 3], *still;
    for (int y = 0; y < HEIGHT; y++)
        memcpy(pixels[y], noise(), sizeof *pixels);
    size_t size =
        lossless ? WebPEncodeLosslessRGB((uint8_t *)pixels, WIDTH, HEIGHT, sizeof *pixels, &still)
                 : WebPEncodeRGB((uint8_t *)pixels, WIDTH, HEIGHT, sizeof *pixels, 50, &still);
    FILE *file = fopen(next_seed_path(), "wb");
    REQUIRE(file && size > RIFF_SIZE);
    PUT(file, TAG("RIFF"), 0, TAG("WEBP"), TAG("VP8X"), 10, HAS_EXIF | animated * IS_ANIMATED);
    const uint8_t sides[] = {WIDTH - 1, 0, 0, HEIGHT - 1, 0, 0}, zeros[sizeof sides] = {0};
    fwrite(sides, sizeof sides, 1, file);
    if (animated) {
        PUT(file, TAG("ANIM"), sizeof zeros);
        fwrite(zeros, sizeof zeros, 1, file);
        PUT(file, TAG("ANMF"), FRAME_SIZE + size - RIFF_SIZE);
        fwrite(zeros, sizeof zeros, 1, file);
        fwrite(sides, sizeof sides, 1, file);
        PUT(file, 0);
    }
    fwrite(still + RIFF_SIZE, size - RIFF_SIZE, 1, file);
    WebPFree(still);
    PUT(file, TAG("EXIF"), sizeof exif);
    fwrite(exif, sizeof exif, 1, file);
    uint32_t length = (uint32_t)ftell(file) - 8;
    REQUIRE(fseek(file, 4, SEEK_SET) == 0 && PUT(file, length) && fclose(file) == 0);
}

/* The three numbers after the header are masks for 16 bits, and else a short palette. */
static void write_bmp(uint32_t bits, bool top_down)
{
    FILE *file = fopen(next_seed_path(), "wb");
    REQUIRE(file);
    fputs("BM", file);
    PUT(file, 0, 0, 66, 40, WIDTH, top_down ? -HEIGHT : HEIGHT, 1 | bits << 16, bits == 16 ? 3 : 0);
    PUT(file, 0, 0, 0, 0, 0, 0xf800, 0x7e0, 0x1f);
    for (int y = 0; y < HEIGHT; y++)
        fwrite(noise(), (WIDTH * bits + 31) / 32, 4, file);
    REQUIRE(fclose(file) == 0);
}

static void write_seeds(void)
{
    for (int variant = 0; variant < 2; variant++) {
        write_png(PNG_COLOR_TYPE_GRAY, variant ? 1 : 16, variant);
        write_png(PNG_COLOR_TYPE_GRAY_ALPHA, 8, variant);
        write_png(PNG_COLOR_TYPE_PALETTE, 4, variant);
        write_png(PNG_COLOR_TYPE_RGB, 8, variant);
        write_png(PNG_COLOR_TYPE_RGB_ALPHA, 16, variant);
        write_jpeg(JCS_GRAYSCALE, 1, variant, false);
        write_jpeg(JCS_RGB, 3, variant, false);
        write_jpeg(JCS_RGB, 3, variant, true);
        write_jpeg(JCS_CMYK, 4, variant, false);
        write_webp(variant, false);
        write_webp(variant, true);
        write_bmp(variant ? 1 : 4, variant);
        write_bmp(variant ? 8 : 16, variant);
        write_bmp(variant ? 24 : 32, variant);
    }
}

static void run(const uint8_t *bytes, size_t size)
{
    const char *path = as_file(bytes, size);
    wk_tensor *x = wk_read_image(path, NULL);
    if (!succeeded(x))
        return;
    REQUIRE(wk_dim(x) == 3 && wk_size(x, 0) == 3);
    x = wk_read_image(path, WK_OPTS(wk_image_opts, .color = WK_COLOR_GRAY, .resize = WK_DIMS(5),
                                    .crop = WK_DIMS(4), .random_crop = true, .flip = 0.5));
    REQUIRE(!succeeded(x) || wk_numel(x) == 16);
}

/* libpng refuses a chunk whose checksum is wrong before wick sees any of it. */
static void repair_checksums(uint8_t *bytes, size_t size)
{
    for (size_t at = PNG_SIGNATURE_SIZE; at + CHUNK_FRAME_SIZE <= size;) {
        uint32_t length = png_get_uint_32(bytes + at);
        if (length > size - at - CHUNK_FRAME_SIZE)
            return;
        uint32_t checksum = htonl((uint32_t)crc32(0, bytes + at + 4, length + 4));
        at += length + CHUNK_FRAME_SIZE;
        memcpy(bytes + at - sizeof checksum, &checksum, sizeof checksum);
    }
}

static size_t mutate(uint8_t *bytes, size_t size, size_t room)
{
    size = LLVMFuzzerMutate(bytes, size, room);
    if (size > PNG_SIGNATURE_SIZE && png_sig_cmp(bytes, 0, PNG_SIGNATURE_SIZE) == 0 && choose(8))
        repair_checksums(bytes, size);
    return size;
}

const fuzz_target image_target = {"image", write_seeds, run, mutate, .may_run_out = true};
