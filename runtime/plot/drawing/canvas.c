#include "runtime/plot/drawing/drawing.h"

#include <stdlib.h>

/* The palette: the map, NaN, the greys from white to black, then each colour from pale to full. */
enum { FIRST_GREY = WS_MAP_LEVELS + 1, GREYS = 32, FIRST_SHADE = FIRST_GREY + GREYS, SHADES = 8 };

bool ws_canvas_create(ws_canvas *canvas, int width, int height, ws_colour_map map, ws_error *error) {
    size_t count = (size_t)width * (size_t)height;
    *canvas = (ws_canvas){width, height, malloc(count), map, {0, 0, width, height}};
    if (!canvas->pixels) return ws_out_of_memory(error);
    memset(canvas->pixels, FIRST_GREY, count);
    return true;
}

static void mix(uint32_t from, uint32_t to, double share, uint8_t *rgb) {
    for (int k = 0, shift = 16; k < 3; k++, shift -= 8)
        rgb[k] = (uint8_t)lround((from >> shift & 255) * (1 - share) + (to >> shift & 255) * share);
}

void ws_canvas_palette(const ws_canvas *canvas, uint8_t rgb[256][3]) {
    /* Viridis, and blue through white to red. */
    static const uint32_t maps[][9] = {
        {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725},
        {0x0a2f6b, 0x2166ac, 0x5aa2cf, 0xb5d6e8, 0xffffff, 0xf9c4ab, 0xe07a5f, 0xb2182b, 0x67001f}};
    static const uint32_t line_colours[WS_BLACK] = {0x1f6fb4, 0xf28010, 0x2a9a35, 0xdc2428,
                                                    0x8c5fbf, 0x8c564b, 0xe070bc, 0x14b0c0};
    const uint32_t white = 0xffffff, *map = maps[canvas->map];
    for (int level = 0; level < WS_MAP_LEVELS; level++) {
        double at = level * 8.0 / (WS_MAP_LEVELS - 1);
        int low = at < 8 ? (int)at : 7;
        mix(map[low], map[low + 1], at - low, rgb[level]);
    }
    mix(white, 0xff00ff, 1, rgb[WS_MAP_LEVELS]);
    for (int level = 0; level < GREYS; level++)
        mix(white, 0x101010, level / (GREYS - 1.0), rgb[FIRST_GREY + level]);
    for (int k = 0; k < WS_BLACK * SHADES; k++)
        mix(white, line_colours[k / SHADES], (k % SHADES + 1.0) / SHADES, rgb[FIRST_SHADE + k]);
}

void ws_draw_pixel(ws_canvas *canvas, int x, int y, ws_colour colour, double cover) {
    const ws_rectangle *clip = &canvas->clip;
    if (cover < 0.06 || x < clip->left || y < clip->top || x >= clip->left + clip->width ||
        y >= clip->top + clip->height)
        return;
    uint8_t *pixel = &canvas->pixels[y * canvas->width + x];
    int first = colour < WS_BLACK ? FIRST_SHADE + (int)colour * SHADES : FIRST_GREY;
    static const int greys[] = {[WS_BLACK] = GREYS, [WS_GREY] = GREYS / 2, [WS_PALE] = 4, [WS_WHITE] = 1};
    int levels = colour < WS_BLACK ? SHADES : greys[colour];
    int shade = first + (int)(fmin(cover, 1) * (levels - 1) + 0.5);
    /* Shades fade to white, so over anything else a pixel is taken whole or not at all. */
    bool on_background = *pixel >= FIRST_GREY && *pixel < FIRST_GREY + 4,
         same_colour = *pixel >= first && *pixel < first + levels;
    if (same_colour)
        *pixel = (uint8_t)(shade > *pixel ? shade : *pixel);
    else if (on_background)
        *pixel = (uint8_t)shade;
    else if (cover >= 0.5)
        *pixel = (uint8_t)(first + levels - 1);
}

void ws_draw_box(ws_canvas *canvas, ws_rectangle box, ws_colour colour) {
    for (int y = box.top; y < box.top + box.height; y++)
        for (int x = box.left; x < box.left + box.width; x++) ws_draw_pixel(canvas, x, y, colour, 1);
}

void ws_draw_outline(ws_canvas *canvas, ws_rectangle box, ws_colour colour) {
    ws_draw_box(canvas, (ws_rectangle){box.left - 1, box.top - 1, box.width + 2, 1}, colour);
    ws_draw_box(canvas, (ws_rectangle){box.left - 1, box.top + box.height, box.width + 2, 1}, colour);
    ws_draw_box(canvas, (ws_rectangle){box.left - 1, box.top, 1, box.height}, colour);
    ws_draw_box(canvas, (ws_rectangle){box.left + box.width, box.top, 1, box.height}, colour);
}

/* The pixel at a coordinate, or the nearest one just off a canvas of that size. */
static int pixel_at(double at, int size) { return (int)floor(fmin(fmax(at, -1), size)); }

void ws_draw_line(ws_canvas *canvas, double x0, double y0, double x1, double y1, double width,
                  ws_colour colour) {
    double dx = x1 - x0, dy = y1 - y0, square = dx * dx + dy * dy, reach = width / 2 + 0.5;
    if (!isfinite(square)) return;
    int last_x = pixel_at(fmax(x0, x1) + reach, canvas->width);
    for (int x = pixel_at(fmin(x0, x1) - reach, canvas->width); x <= last_x; x++) {
        /* Only the stretch of the line that passes this column is visited. */
        double from = dx != 0 ? fmin(fmax((x - reach - x0) / dx, 0), 1) : 0;
        double to = dx != 0 ? fmin(fmax((x + 1 + reach - x0) / dx, 0), 1) : 1;
        int last_y = pixel_at(y0 + fmax(from * dy, to * dy) + reach, canvas->height);
        for (int y = pixel_at(y0 + fmin(from * dy, to * dy) - reach, canvas->height); y <= last_y; y++) {
            double px = x + 0.5 - x0, py = y + 0.5 - y0,
                   along = square > 0 ? (px * dx + py * dy) / square : 0;
            along = along < 0 ? 0 : along > 1 ? 1 : along;
            px -= along * dx;
            py -= along * dy;
            ws_draw_pixel(canvas, x, y, colour, reach - sqrt(px * px + py * py));
        }
    }
}

/* How far inside a marker a point is, in pixels. */
static double distance_inside(ws_marker marker, double radius, double x, double y) {
    if (marker == WS_SQUARE) return 0.85 * radius - fmax(fabs(x), fabs(y));
    if (marker == WS_TRIANGLE) return 0.6 * radius - fmax(-y, 0.866 * fabs(x) + 0.5 * y);
    if (marker != WS_STAR) return radius - hypot(x, y);
    double turn = fabs(remainder(atan2(x, -y), 2 * M_PI / 5));
    return 0.42 * radius - hypot(x, y) * cos(turn - 1.15);
}

void ws_draw_marker(ws_canvas *canvas, double x, double y, ws_marker marker, double radius,
                    ws_colour colour) {
    if (marker == WS_NO_MARKER || !isfinite(x + y)) return;
    double reach = 1.3 * radius + 1;
    for (int row = pixel_at(y - reach, canvas->height); row <= pixel_at(y + reach, canvas->height); row++)
        for (int column = pixel_at(x - reach, canvas->width); column <= pixel_at(x + reach, canvas->width);
             column++)
            ws_draw_pixel(canvas, column, row, colour,
                          distance_inside(marker, radius, column + 0.5 - x, row + 0.5 - y) + 0.5);
}
