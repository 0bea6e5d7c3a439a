#include "runtime/plot/drawing/drawing.h"

enum { FIRST_GREY = WS_MAP_LEVELS + 1, GREYS = 32, FIRST_SHADE = FIRST_GREY + GREYS, SHADES = 8 };

uint32_t ws_rgb_of(ws_colour colour) {
    static const uint32_t colours[] = {0x1f6fb4, 0xe07000, 0x2a9a35, 0xdc2428, 0x8c5fbf, 0x8c564b, 0xd060ac,
                                       0x109aa8, 0x101010, 0x8b8b8b, 0xc1c1c1, 0xe8e8e8, 0xffffff};
    return colours[colour];
}

static uint32_t mix(uint32_t from, uint32_t to, double share) {
    uint32_t rgb = 0;
    for (int shift = 0; shift < 24; shift += 8)
        rgb |= (uint32_t)lround((from >> shift & 255) * (1 - share) + (to >> shift & 255) * share) << shift;
    return rgb;
}

/* After the map come the greys, and each hue from pale to full, for the edges of lines and letters. */
void ws_make_palette(ws_colour_map map, uint32_t palette[WS_PALETTE_SIZE]) {
    /* Viridis, and blue through white to red. */
    static const uint32_t maps[][9] = {
        {0x440154, 0x472d7b, 0x3b528b, 0x2c728e, 0x21918c, 0x28ae80, 0x5ec962, 0xaddc30, 0xfde725},
        {0x0a2f6b, 0x2166ac, 0x5aa2cf, 0xb5d6e8, 0xffffff, 0xf9c4ab, 0xe07a5f, 0xb2182b, 0x67001f}};
    uint32_t white = ws_rgb_of(WS_WHITE);
    for (int level = 0; level < WS_MAP_LEVELS; level++) {
        double at = level * 8.0 / (WS_MAP_LEVELS - 1);
        int low = at < 8 ? (int)at : 7;
        palette[level] = mix(maps[map][low], maps[map][low + 1], at - low);
    }
    palette[WS_MAP_LEVELS] = 0xff00ff;
    for (int level = 0; level < GREYS; level++)
        palette[FIRST_GREY + level] = mix(white, ws_rgb_of(WS_BLACK), level / (GREYS - 1.0));
    for (int k = 0; k < WS_BLACK * SHADES; k++)
        palette[FIRST_SHADE + k] =
            mix(white, ws_rgb_of((ws_colour)(k / SHADES)), (k % SHADES + 1.0) / SHADES);
}
