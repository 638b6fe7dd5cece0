/* PNG, JPEG, WebP and BMP images, and folders of them with one folder for each class. */
#ifndef WICK_DATA_IMAGE_H
#define WICK_DATA_IMAGE_H

#include <wick/data/loader.h>
#include <wick/onnx_import.h>

WK_BEGIN_API

typedef enum wk_color {
    WK_COLOR_RGB = 0,
    WK_COLOR_BGR = 1,
    WK_COLOR_GRAY = 2, /* one channel: 0.299 R + 0.587 G + 0.114 B */
} wk_color;

/* An image is first turned upright. The other steps follow in this order, and are those of
 * torchvision's transforms. */
typedef struct wk_image_opts {
    size_t struct_size;
    wk_color color; /* WK_COLOR_RGB */

    /* WK_NO_DIMS: none. WK_DIMS(height, width), or WK_DIMS(n) to make the shorter side n and keep
     * the proportions. The filter is bilinear, with antialiasing. */
    wk_dims resize;

    /* WK_NO_DIMS: none. WK_DIMS(height, width), or WK_DIMS(n) for a square, from the centre. One
     * that is larger than the image is an error. */
    wk_dims crop;

    bool random_crop; /* false: crop at a place that the default generator draws */
    double flip;      /* 0: the probability of mirroring left and right, drawn in the same way */

    /* NULL: 0 and 1. One value for each channel of the result, in its order. A pixel p becomes
     * (p / white - mean) / std, where white is 255, or 65535 in a file of 16 bits. */
    const double *mean;
    const double *std;

    bool ignore_orientation; /* false: take the rows as they are stored, whatever EXIF says */
    bool skip_unreadable;    /* false: a folder leaves out the files that it would fail on */
    bool unlabelled; /* false: all images under a folder are of one class, wherever they lie */
} wk_image_opts;

/* Fills `size` bytes of `opts` with the defaults. */
void wk_image_opts_init(wk_image_opts *opts, size_t size);

/* An image as float32 [channels, height, width]. Its format is told from its contents. It is turned
 * as its EXIF orientation says, and 16 bits keep their depth. Alpha is dropped, colour profiles are
 * ignored, and an animation gives its first frame. A file that is cut short or shows damage is an
 * error, and so is one of more than 2^28 pixels. */
wk_tensor *wk_read_image(const char *path, const wk_image_opts *opts);

typedef struct wk_image_folder wk_image_folder;

/* Lists the files that look like images, by name or by contents, at any depth under each folder in
 * `path`, and decodes each once. One error names those that cannot be read, are too small for the
 * crop, or lie in `path` itself. Folders whose names start with a dot are left out, and such files
 * count by contents alone. What systems add, such as __MACOSX and @eaDir, is left out too. Classes
 * are numbered in the byte order of their names, and one with no image is an error. `opts` is
 * copied, and applies to every image. */
wk_image_folder *wk_image_folder_open(const char *path, const wk_image_opts *opts);

/* The number of images, or -1 on failure. */
int64_t wk_image_folder_count(const wk_image_folder *folder);

/* The number of classes, or -1 on failure. */
int64_t wk_image_folder_class_count(const wk_image_folder *folder);

/* The name of a class. It lives as long as the folder. */
const char *wk_image_folder_class_name(const wk_image_folder *folder, int64_t label);

/* The path of an image. It lives as long as the folder. */
const char *wk_image_folder_path(const wk_image_folder *folder, int64_t index);

/* The class of an image, or -1 on failure. */
int64_t wk_image_folder_label(const wk_image_folder *folder, int64_t index);

/* For each file that `skip_unreadable` left out, a sentence with its path and the cause. They live
 * as long as the folder. */
wk_names wk_image_folder_skipped(const wk_image_folder *folder);

/* Reads an image, and returns it and its int64 label. */
wk_tensors wk_image_folder_sample(const wk_image_folder *folder, int64_t index);

/* A loader of those samples. Images of different sizes need `resize` or `crop`. */
wk_loader *wk_loader_from_image_folder(wk_image_folder *folder, int64_t batch_size,
                                       const wk_loader_opts *opts);

WK_END_API

#endif
