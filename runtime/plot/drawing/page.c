/* A page's format and size, and its surface. */
#include "runtime/plot/drawing/drawing.h"
#include "runtime/system/text/words.h"

#include <cairo-pdf.h>
#include <cairo-svg.h>
#include <sys/mman.h>

/* In print, this makes tick labels 7 points high and other labels 8, as journals ask. */
static const double points_a_unit = 0.6;
static const double points_a_pixel = 0.75, printed_pixels_a_point = 300.0 / 72;

const char *const ws_picture_formats[] = {[WS_PNG] = "png", [WS_SVG] = "svg", [WS_PDF] = "pdf", NULL};

int ws_picture_format_of(const char *path) {
    for (int k = 0; ws_picture_formats[k]; k++)
        if (ws_str_among(ws_str_of(ws_path_extension(path)), ws_picture_formats[k])) return k;
    return -1;
}

bool ws_parse_picture_size(const char *text, ws_picture_size *size, ws_error *error) {
    static const struct {
        const char *name;
        double points;
    } units[] = {{"mm", 72 / 25.4}, {"cm", 72 / 2.54}, {"in", 72}, {"pt", 1}, {"px", 0}};
    ws_str rest = ws_str_trim(ws_str_of(text));
    double points = 0, lengths[2] = {0};
    for (size_t k = 0; k < sizeof units / sizeof *units; k++) {
        if (rest.length < 2 || !ws_str_among((ws_str){rest.start + rest.length - 2, 2}, units[k].name))
            continue;
        points = units[k].points;
        rest.length -= 2;
        break;
    }
    const char *cross = memchr(rest.start, 'x', rest.length);
    size_t first = cross ? (size_t)(cross - rest.start) : rest.length;
    bool ok = !strchr(text, ',');
    for (int k = 0; ok && k < (cross ? 2 : 1); k++) {
        ws_str word = k ? (ws_str){cross + 1, rest.length - first - 1} : (ws_str){rest.start, first};
        ok = ws_parse_number(ws_str_trim(word), '.', &lengths[k]);
        lengths[k] *= points > 0 ? points : 1;
        ok = ok &&
             (points > 0 ? lengths[k] > 56.6 && lengths[k] < 1701 : lengths[k] >= 150 && lengths[k] <= 8000);
    }
    *size = (ws_picture_size){lengths[0], lengths[1], points > 0};
    return ok ||
           ws_input_error(error, WS_NOWHERE,
                          "a picture's size is a width, or a width and a height, such as 85mm, 7x4.5in or "
                          "1200x800px, from 20 to 600 mm or from 150 to 8000 pixels; not '%s'",
                          text);
}

static cairo_status_t keep_bytes(void *text, const unsigned char *bytes, unsigned count) {
    ws_text_append(text, (const char *)bytes, count);
    return ((ws_text *)text)->failed ? CAIRO_STATUS_NO_MEMORY : CAIRO_STATUS_SUCCESS;
}

/* In huge pages, since faulting in small ones takes longer than the drawing. */
static cairo_surface_t *create_pixels(ws_page *page, int width, int height) {
    const size_t huge = 1 << 21;
    size_t bytes = (4 * (size_t)width * (size_t)height / huge + 1) * huge;
    page->pixels = aligned_alloc(huge, bytes);
    if (page->pixels) madvise(page->pixels, bytes, MADV_HUGEPAGE);
    return page->pixels ? cairo_image_surface_create_for_data(page->pixels, CAIRO_FORMAT_RGB24, width, height,
                                                              4 * width)
                        : NULL;
}

static cairo_surface_t *create_surface(ws_page *page, double width, double height) {
    if (page->format == WS_PNG) return create_pixels(page, (int)lround(width), (int)lround(height));
    if (page->format == WS_SVG) {
        cairo_surface_t *surface =
            cairo_svg_surface_create_for_stream(keep_bytes, &page->bytes, width, height);
        cairo_svg_surface_set_document_unit(surface, CAIRO_SVG_UNIT_PT);
        return surface;
    }
    cairo_surface_t *surface = cairo_pdf_surface_create_for_stream(keep_bytes, &page->bytes, width, height);
    /* Without a date, the same picture is the same file. */
    cairo_pdf_surface_set_metadata(surface, CAIRO_PDF_METADATA_CREATE_DATE, "");
    return surface;
}

/* The layout fills the size. It is magnified only where the pixels are many, and reduced only where it would
 * not fit. */
bool ws_page_open(ws_page *page, ws_picture_options options, ws_page_request request, ws_error *error) {
    ws_picture_size size = options.size;
    bool in_pixels = size.width > 0 && !size.in_points;
    double unit = size.in_points ? points_a_unit : 1;
    double width = size.width > 0 ? size.width / unit : request.width, height = size.height / unit;
    double zoom = fmin(in_pixels ? fmax(width / request.width, 1) : 1, width / request.least_width);
    if (height > 0) {
        zoom = fmin(fmin(zoom, fmax(height / request.height, 1)), height / request.least_height);
    } else {
        double share = (width / zoom - request.least_width) / (request.width - request.least_width);
        height = zoom * (request.least_height + share * (request.height - request.least_height));
    }
    double pixels = size.in_points ? points_a_unit * printed_pixels_a_point : 1;
    double device = options.format == WS_PNG ? pixels : in_pixels ? points_a_pixel : points_a_unit;
    *page = (ws_page){.format = options.format,
                      .width = (int)lround(width / zoom),
                      .height = (int)lround(height / zoom),
                      .pixels_a_unit = zoom * pixels,
                      .is_printed = size.in_points};
    cairo_surface_t *surface = create_surface(page, width * device, height * device);
    if (!surface) return ws_out_of_memory(error);
    page->cairo = cairo_create(surface);
    cairo_surface_destroy(surface);
    cairo_set_source_rgb(page->cairo, 1, 1, 1);
    cairo_paint(page->cairo);
    cairo_scale(page->cairo, zoom * device, zoom * device);
    return ws_page_status(page, error);
}

static bool succeeded(cairo_status_t status, ws_error *error) {
    return !status || ws_runtime_error(error, "cannot draw a picture: %s", cairo_status_to_string(status));
}

bool ws_page_status(const ws_page *page, ws_error *error) {
    return succeeded(cairo_status(page->cairo), error);
}

bool ws_page_save(ws_page *page, const char *path, ws_error *error) {
    cairo_surface_t *surface = cairo_get_target(page->cairo);
    if (!ws_page_status(page, error) || (page->format == WS_PNG && !ws_encode_png(page, error))) return false;
    cairo_surface_finish(surface);
    return succeeded(cairo_surface_status(surface), error) &&
           ws_write_picture(path, page->bytes.data, page->bytes.length, error);
}

void ws_page_free(ws_page *page) {
    cairo_destroy(page->cairo);
    free(page->pixels);
    ws_text_free(&page->bytes);
}
