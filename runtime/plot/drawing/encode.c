/* Pages of pixels as PNG and GIF files, in 256 colours. A byte a pixel compresses several times faster than
 * three, and is what GIF needs. */
#include "codegen/support/vectorised.h"
#include "runtime/plot/drawing/drawing.h"

#include <gif_lib.h>
#include <limits.h>
#include <png.h>
#include <stdlib.h>

enum { CACHE_BITS = 12 };

/* Gives a page's rows as indices into its palette. */
typedef struct {
    const unsigned char *pixels;
    int width, height, stride;
    int channels[3][WS_PALETTE_SIZE]; /* the palette's red, green and blue */
    uint32_t cache[1 << CACHE_BITS];  /* a colour, above its index */
    uint8_t row[];
} indexer;

static uint32_t *cached(indexer *x, uint32_t rgb) {
    return &x->cache[rgb * 2654435761U >> (32 - CACHE_BITS)];
}

WS_VECTORISED static uint32_t with_nearest(const indexer *x, uint32_t rgb) {
    int least = INT_MAX, red = (int)(rgb >> 16), green = (int)(rgb >> 8 & 255), blue = (int)(rgb & 255);
#pragma omp simd reduction(min : least)
    for (int k = 0; k < WS_PALETTE_SIZE; k++) {
        int r = x->channels[0][k] - red, g = x->channels[1][k] - green, b = x->channels[2][k] - blue;
        int rank = (r * r + g * g + b * b) << 8 | k;
        least = rank < least ? rank : least;
    }
    return rgb << 8 | (uint32_t)(least & 255);
}

static indexer *create_indexer(const ws_page *page) {
    cairo_surface_t *surface = cairo_get_target(page->cairo);
    cairo_surface_flush(surface);
    int width = cairo_image_surface_get_width(surface);
    indexer *x = calloc(1, sizeof *x + (size_t)width);
    if (!x) return NULL;
    x->pixels = cairo_image_surface_get_data(surface);
    x->width = width;
    x->height = cairo_image_surface_get_height(surface);
    x->stride = cairo_image_surface_get_stride(surface);
    uint32_t palette[WS_PALETTE_SIZE];
    ws_make_palette(page->map, palette);
    for (int k = 0; k < 3 * WS_PALETTE_SIZE; k++)
        x->channels[k % 3][k / 3] = (int)(palette[k / 3] >> (16 - k % 3 * 8) & 255);
    *cached(x, 0) = with_nearest(x, 0);
    return x;
}

static uint8_t *index_row(indexer *x, int y) {
    const uint32_t *pixels = (const uint32_t *)(x->pixels + (size_t)y * (size_t)x->stride);
    uint8_t *restrict row = x->row;
    enum { RUN = 8 };
    for (int k = 0, width = x->width; k < width;) {
        /* Most of a picture is runs of one colour. */
        if (k > 0 && k + RUN <= width && memcmp(pixels + k, pixels + k - 1, RUN * sizeof *pixels) == 0) {
            memset(row + k, row[k - 1], RUN);
            k += RUN;
            continue;
        }
        for (int end = ws_min(k + RUN, width); k < end; k++) {
            uint32_t rgb = pixels[k] & 0xffffff, *entry = cached(x, rgb);
            if (*entry >> 8 != rgb) *entry = with_nearest(x, rgb);
            row[k] = (uint8_t)*entry;
        }
    }
    return row;
}

static void keep_png_bytes(png_structp png, png_bytep bytes, size_t count) {
    ws_text_append(png_get_io_ptr(png), (const char *)bytes, count);
}

static bool write_png(png_structp png, png_infop info, ws_page *page, indexer *x) {
    enum { PRINTED_PIXELS_A_METRE = 11811 };
    if (setjmp(png_jmpbuf(png))) return false;
    png_color colours[WS_PALETTE_SIZE];
    for (int k = 0; k < WS_PALETTE_SIZE; k++)
        colours[k] =
            (png_color){(uint8_t)x->channels[0][k], (uint8_t)x->channels[1][k], (uint8_t)x->channels[2][k]};
    png_set_write_fn(png, &page->bytes, keep_png_bytes, NULL);
    png_set_IHDR(png, info, (png_uint_32)x->width, (png_uint_32)x->height, 8, PNG_COLOR_TYPE_PALETTE,
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_PLTE(png, info, colours, WS_PALETTE_SIZE);
    if (page->is_printed)
        png_set_pHYs(png, info, PRINTED_PIXELS_A_METRE, PRINTED_PIXELS_A_METRE, PNG_RESOLUTION_METER);
    png_set_compression_level(png, 1);
    png_write_info(png, info);
    for (int y = 0; y < x->height; y++) png_write_row(png, index_row(x, y));
    png_write_end(png, NULL);
    return !page->bytes.failed;
}

bool ws_encode_png(ws_page *page, ws_error *error) {
    indexer *x = create_indexer(page);
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    bool ok = x && info && write_png(png, info, page, x);
    png_destroy_write_struct(&png, &info);
    free(x);
    return ok || ws_out_of_memory(error);
}

static int write_bytes(GifFileType *gif, const GifByteType *bytes, int count) {
    ws_writer_add(gif->UserData, bytes, (size_t)count);
    return count;
}

static bool put_start(GifFileType *gif, const indexer *x) {
    GifColorType colours[WS_PALETTE_SIZE];
    for (int k = 0; k < WS_PALETTE_SIZE; k++)
        colours[k] = (GifColorType){(uint8_t)x->channels[0][k], (uint8_t)x->channels[1][k],
                                    (uint8_t)x->channels[2][k]};
    ColorMapObject map = {.ColorCount = WS_PALETTE_SIZE, .BitsPerPixel = 8, .Colors = colours};
    EGifSetGifVersion(gif, true);
    /* This extension makes viewers repeat it for ever. */
    return EGifPutScreenDesc(gif, x->width, x->height, 8, 0, &map) &&
           EGifPutExtensionLeader(gif, APPLICATION_EXT_FUNC_CODE) &&
           EGifPutExtensionBlock(gif, 11, "NETSCAPE2.0") && EGifPutExtensionBlock(gif, 3, "\1\0\0") &&
           EGifPutExtensionTrailer(gif);
}

static bool put_frame(GifFileType *gif, indexer *x, int hundredths) {
    GraphicsControlBlock control = {.DelayTime = hundredths, .TransparentColor = NO_TRANSPARENT_COLOR};
    GifByteType extension[4];
    bool ok = EGifPutExtension(gif, GRAPHICS_EXT_FUNC_CODE, (int)EGifGCBToExtension(&control, extension),
                               extension) &&
              EGifPutImageDesc(gif, 0, 0, x->width, x->height, false, NULL);
    for (int y = 0; ok && y < x->height; y++) ok = EGifPutLine(gif, index_row(x, y), x->width);
    return ok;
}

bool ws_save_gif(const char *path, int frame_count, ws_frame_source *source, void *context, ws_error *error) {
    ws_auto_writer writer = {0};
    if (!ws_writer_open(&writer, path, error)) return false;
    GifFileType *gif = EGifOpen(&writer, write_bytes, NULL);
    if (!gif) return ws_out_of_memory(error);
    bool ok = true;
    for (int frame = 0; ok && frame < frame_count; frame++) {
        ws_auto_figure figure = {0};
        ws_auto_page page = {0};
        ok = source(context, frame, &figure, error);
        figure.options.format = WS_PNG;
        ok = ok && ws_figure_draw(&figure, &page, error) && ws_page_status(&page, error);
        indexer *x = ok ? create_indexer(&page) : NULL;
        ok = ok && (x || ws_out_of_memory(error));
        if (ok && !((frame > 0 || put_start(gif, x)) && put_frame(gif, x, frame_count < 25 ? 25 : 8)))
            ok = ws_runtime_error(error, "%s: cannot encode it: %s", path, GifErrorString(gif->Error));
        free(x);
    }
    EGifCloseFile(gif, NULL);
    return ok && ws_writer_commit(&writer, error);
}
