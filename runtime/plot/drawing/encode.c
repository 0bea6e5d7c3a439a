/* Canvases as PNG and GIF files. */
#include "runtime/plot/drawing/drawing.h"

#include <gif_lib.h>
#include <png.h>
#include <stdlib.h>

bool ws_canvas_save_png(const ws_canvas *canvas, const char *path, ws_error *error) {
    uint8_t palette[256][3];
    ws_canvas_palette(canvas, palette);
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = (png_uint_32)canvas->width,
                       .height = (png_uint_32)canvas->height,
                       .format = PNG_FORMAT_RGB_COLORMAP,
                       .flags = PNG_IMAGE_FLAG_FAST,
                       .colormap_entries = 256};
    png_alloc_size_t size = 2 * (size_t)(canvas->width + 1) * (size_t)canvas->height + 4096;
    void *bytes = malloc(size);
    if (!bytes) return ws_out_of_memory(error);
    bool ok = png_image_write_to_memory(&image, bytes, &size, 0, canvas->pixels, 0, palette)
                  ? ws_write_picture(path, bytes, size, error)
                  : ws_runtime_error(error, "%s: cannot encode it: %s", path, image.message);
    free(bytes);
    return ok;
}

static int write_bytes(GifFileType *gif, const GifByteType *bytes, int count) {
    ws_writer_add(gif->UserData, bytes, (size_t)count);
    return count;
}

static bool put_start(GifFileType *gif, const ws_canvas *canvas) {
    uint8_t palette[256][3];
    GifColorType colours[256];
    ws_canvas_palette(canvas, palette);
    for (int k = 0; k < 256; k++) colours[k] = (GifColorType){palette[k][0], palette[k][1], palette[k][2]};
    ColorMapObject map = {.ColorCount = 256, .BitsPerPixel = 8, .Colors = colours};
    EGifSetGifVersion(gif, true);
    /* This extension makes viewers repeat it for ever. */
    return EGifPutScreenDesc(gif, canvas->width, canvas->height, 8, 0, &map) &&
           EGifPutExtensionLeader(gif, APPLICATION_EXT_FUNC_CODE) &&
           EGifPutExtensionBlock(gif, 11, "NETSCAPE2.0") && EGifPutExtensionBlock(gif, 3, "\1\0\0") &&
           EGifPutExtensionTrailer(gif);
}

static bool put_frame(GifFileType *gif, const ws_canvas *canvas, int hundredths) {
    GraphicsControlBlock control = {.DelayTime = hundredths, .TransparentColor = NO_TRANSPARENT_COLOR};
    GifByteType extension[4];
    return EGifPutExtension(gif, GRAPHICS_EXT_FUNC_CODE, (int)EGifGCBToExtension(&control, extension),
                            extension) &&
           EGifPutImageDesc(gif, 0, 0, canvas->width, canvas->height, false, NULL) &&
           EGifPutLine(gif, canvas->pixels, canvas->width * canvas->height);
}

bool ws_save_gif(const char *path, int frame_count, ws_frame_source *source, void *context, ws_error *error) {
    ws_auto_writer writer = {0};
    if (!ws_writer_open(&writer, path, error)) return false;
    GifFileType *gif = EGifOpen(&writer, write_bytes, NULL);
    if (!gif) return ws_out_of_memory(error);
    bool ok = true;
    for (int frame = 0; ok && frame < frame_count; frame++) {
        ws_auto_figure figure = {0};
        ws_auto_canvas canvas = {0};
        ok = source(context, frame, &figure, error) && ws_figure_draw(&figure, &canvas, error);
        if (ok &&
            !((frame > 0 || put_start(gif, &canvas)) && put_frame(gif, &canvas, frame_count < 25 ? 25 : 8)))
            ok = ws_runtime_error(error, "%s: cannot encode it: %s", path, GifErrorString(gif->Error));
    }
    EGifCloseFile(gif, NULL);
    return ok && ws_writer_commit(&writer, error);
}
