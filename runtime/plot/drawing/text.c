#include "runtime/plot/drawing/drawing.h"
#include "runtime/system/text/words.h"

#include <stb/stb_truetype.h>

/* The assembler copies the font in at no cost; as a C array it would add seconds to the build. */
__asm__(".pushsection .rodata\n"
        ".balign 16\n"
        "ws_font_bytes:\n"
        ".incbin \"" WAVESMITH_FONT "\"\n"
        ".popsection\n");
extern const unsigned char ws_font_bytes[] __attribute__((visibility("hidden")));

enum { LARGEST_GLYPH = 96 };

static int advance_of(const stbtt_fontinfo *font, int character) {
    int advance, bearing;
    stbtt_GetCodepointHMetrics(font, character, &advance, &bearing);
    return advance;
}

int ws_text_width(float size, const char *text) {
    stbtt_fontinfo font;
    if (!stbtt_InitFont(&font, ws_font_bytes, 0)) return 0;
    double units = 0;
    while (*text) units += advance_of(&font, ws_next_character(&text));
    return (int)fmin(ceil(units * stbtt_ScaleForPixelHeight(&font, size)), 1e6);
}

void ws_draw_text(ws_canvas *canvas, int x, int y, ws_text_style style, const char *text) {
    stbtt_fontinfo font;
    if (!stbtt_InitFont(&font, ws_font_bytes, 0)) return;
    float scale = stbtt_ScaleForPixelHeight(&font, style.size);
    float pen = (float)(-style.anchor * ws_text_width(style.size, text));
    int baseline = (int)lroundf(0.3f * style.size);
    while (*text && pen < (float)(canvas->width + canvas->height)) {
        int character = ws_next_character(&text), start = (int)floorf(pen), left, top, right, bottom;
        float shift = pen - (float)start;
        pen += scale * (float)advance_of(&font, character);
        stbtt_GetCodepointBitmapBoxSubpixel(&font, character, scale, scale, shift, 0, &left, &top, &right,
                                            &bottom);
        if (right - left > LARGEST_GLYPH || bottom - top > LARGEST_GLYPH) continue;
        unsigned char cover[LARGEST_GLYPH][LARGEST_GLYPH] = {{0}};
        stbtt_MakeCodepointBitmapSubpixel(&font, &cover[0][0], right - left, bottom - top, LARGEST_GLYPH,
                                          scale, scale, shift, 0, character);
        for (int row = 0; row < bottom - top; row++) {
            for (int column = 0; column < right - left; column++) {
                int along = start + left + column, across = baseline + top + row;
                ws_draw_pixel(canvas, x + (style.upward ? across : along),
                              y + (style.upward ? -along : across), WS_BLACK, cover[row][column] / 255.0);
            }
        }
    }
}
