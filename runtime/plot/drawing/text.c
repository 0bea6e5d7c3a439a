#include "runtime/plot/drawing/drawing.h"
#include "runtime/system/text/words.h"

#include <cairo-ft.h>
#include <pthread.h>

/* The assembler copies the font in at no cost; as a C array it would add seconds to the build. */
__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "ws_font_bytes:\n"
        ".incbin \"" WAVESMITH_FONT "\"\n"
        "ws_font_end:\n"
        ".balign 4\n"
        "ws_font_size:\n"
        ".long ws_font_end - ws_font_bytes\n"
        ".popsection\n");
extern const uint32_t ws_font_size __attribute__((visibility("hidden")));
extern const unsigned char ws_font_bytes[] __attribute__((visibility("hidden")));

enum { MEASURED_SIZE = 100 };

/* Cairo's caches hold on to a font, so it lasts as long as the process. */
static FT_Library library;
static cairo_scaled_font_t *font;

static void load_font(void) {
    FT_Face outlines;
    if (FT_Init_FreeType(&library) ||
        FT_New_Memory_Face(library, ws_font_bytes, (FT_Long)ws_font_size, 0, &outlines))
        return;
    cairo_font_face_t *face = cairo_ft_font_face_create_for_ft_face(outlines, FT_LOAD_NO_HINTING);
    cairo_font_options_t *options = cairo_font_options_create();
    cairo_font_options_set_hint_metrics(options, CAIRO_HINT_METRICS_OFF);
    cairo_font_options_set_hint_style(options, CAIRO_HINT_STYLE_NONE);
    font = cairo_scaled_font_create(face, &(cairo_matrix_t){.xx = MEASURED_SIZE, .yy = MEASURED_SIZE},
                                    &(cairo_matrix_t){.xx = 1, .yy = 1}, options);
    cairo_font_options_destroy(options);
    cairo_font_face_destroy(face);
}

/* Cairo refuses text that is not UTF-8, and what Unicode calls noncharacters. */
static ws_caption printable(const char *text) {
    ws_caption clean = {""};
    for (size_t length = 0; *text && length + 5 < sizeof clean.text;) {
        const char *start = text;
        int character = ws_next_character(&text);
        bool valid = character < 0xd800 || (character >= 0x10000 && (character & 0xfffe) != 0xfffe);
        size_t count = valid ? (size_t)(text - start) : 1;
        memcpy(clean.text + length, valid ? start : "?", count);
        length += count;
    }
    return clean;
}

static double width_of(double size, const char *text) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_font);
    cairo_text_extents_t extents = {0};
    if (font) cairo_scaled_font_text_extents(font, printable(text).text, &extents);
    return extents.x_advance * size / MEASURED_SIZE;
}

int ws_text_width(double size, const char *text) { return (int)ceil(width_of(size, text)); }

void ws_draw_text(ws_page *page, int x, int y, ws_text_style style, const char *text) {
    double width = width_of(style.size, text);
    double shrinking = style.room > 0 && width > style.room ? style.room / width : 1;
    cairo_save(page->cairo);
    cairo_set_scaled_font(page->cairo, font);
    cairo_set_font_size(page->cairo, style.size * shrinking);
    cairo_translate(page->cairo, x, y);
    if (style.upward) cairo_transform(page->cairo, &(cairo_matrix_t){.yx = -1, .xy = 1});
    cairo_move_to(page->cairo, -style.anchor * width * shrinking, round(0.35 * style.size));
    ws_use_rgb(page, ws_rgb_of(style.white ? WS_WHITE : WS_BLACK));
    cairo_show_text(page->cairo, printable(text).text);
    cairo_new_path(page->cairo);
    cairo_restore(page->cairo);
}
