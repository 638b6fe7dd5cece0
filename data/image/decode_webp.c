#include <errno.h>
#include <webp/decode.h>
#include <webp/demux.h>

#include "data/image/picture.h"

/* Only errno tells libwebp's lack of memory from damage. */
static void refuse(picture *image)
{
    if (errno == ENOMEM)
        picture_out_of_memory(image);
    else
        picture_refuse(image, WK_ERROR_FORMAT,
                       "is not a valid WebP file: it is cut short or damaged");
}

/* The first frame of an animation may cover only a part of the canvas. */
static void draw_frame(const WebPIterator *frame, picture *image)
{
    size_t stride = image->width * RGB_CHANNELS;
    size_t start = frame->y_offset * stride + (size_t)frame->x_offset * RGB_CHANNELS;
    if (!WebPDecodeRGBInto(frame->fragment.bytes, frame->fragment.size,
                           (uint8_t *)image->pixels + start, image->height * stride - start,
                           (int)stride))
        refuse(image);
}

static void read_chunk(const WebPDemuxer *parts, const char *name, picture *image,
                       void (*read)(picture *image, const void *bytes, size_t size))
{
    WebPChunkIterator found;
    if (WebPDemuxGetChunk(parts, name, 1, &found))
        read(image, found.chunk.bytes, found.chunk.size);
    WebPDemuxReleaseChunkIterator(&found);
}

void decode_webp(const buffer *file, picture *image)
{
    errno = 0;
    WebPDemuxer *parts = WebPDemux(&(WebPData){(const uint8_t *)file->bytes, file->size});
    WebPIterator frame;
    if (parts && WebPDemuxGetFrame(parts, 1, &frame)) {
        if (picture_allocate(image, WebPDemuxGetI(parts, WEBP_FF_CANVAS_HEIGHT),
                             WebPDemuxGetI(parts, WEBP_FF_CANVAS_WIDTH), RGB_CHANNELS))
            draw_frame(&frame, image);
        WebPDemuxReleaseIterator(&frame);
        read_chunk(parts, "EXIF", image, read_exif);
        read_chunk(parts, "XMP ", image, read_xmp);
    } else {
        refuse(image);
    }
    WebPDemuxDelete(parts);
}
