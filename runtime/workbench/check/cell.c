/* One cell of the staggered grid, with each field where it lives. */
#include "runtime/plot/drawing/drawing.h"
#include "runtime/workbench/check/analysis.h"

enum { LEFT = 70, TOP = 80, LABEL_WIDTH = 170, LINE_HEIGHT = 19 };

typedef struct {
    ws_page *page;
    const ws_program *program;
    int dimensions;
    double origin[2], axes[WS_AXES][2]; /* on the page */
} drawing;

/* Of a place counted in half cells. */
static double place(const drawing *d, const int *halves, int coordinate) {
    double at = d->origin[coordinate];
    for (int axis = 0; axis < WS_AXES; axis++) at += d->axes[axis][coordinate] * halves[axis] / 2;
    return at;
}

static bool halves_of(const drawing *d, int number, int *halves) {
    bool exists = true;
    for (int axis = 0; axis < WS_AXES; axis++, number /= 3) {
        halves[axis] = number % 3;
        exists &= !halves[axis] || ws_axis_used(d->dimensions, axis);
    }
    return exists;
}

/* The cell's edges, or the fainter lines through its middle. In 3D those outline the half cell. */
static void draw_lattice(drawing *d, bool edges) {
    for (int number = 0; number < 27 * WS_AXES; number++) {
        int from[WS_AXES], axis = number / 27;
        if (!halves_of(d, number % 27, from) || from[axis] || !ws_axis_used(d->dimensions, axis)) continue;
        int to[WS_AXES] = {from[0], from[1], from[2]};
        bool inner = from[0] == 1 || from[1] == 1 || from[2] == 1,
             far = from[0] == 2 || from[1] == 2 || from[2] == 2;
        to[axis] = inner && d->dimensions == 3 ? 1 : 2;
        if (inner != edges && !(inner && far))
            ws_draw_line(d->page, (ws_xy){place(d, from, 0), place(d, from, 1)},
                         (ws_xy){place(d, to, 0), place(d, to, 1)}, edges ? 2 : 1.5,
                         edges ? WS_GREY : WS_PALE);
    }
}

static ws_series style_of(bool half_step, const char *label) {
    return (ws_series){ws_caption_format("%s", label), .colour = half_step ? WS_ORANGE : WS_BLUE,
                       .marker = half_step ? WS_TRIANGLE : WS_DOT, .points_only = true};
}

/* Gives the next free line. Names that do not fit in three are only counted. */
static int draw_group(drawing *d, ws_position position, bool half_step, int x, int y) {
    const ws_equations *equations = d->program->equations;
    ws_caption line = {""};
    int lines = 0, hidden = 0;
    for (int f = 0; f < equations->field_count; f++) {
        if (equations->fields[f].position != position || d->program->variable_of[f] < 0 ||
            ws_is_on_half_steps(d->program->equations, &d->program->coupling, f) != half_step)
            continue;
        ws_caption longer =
            ws_caption_format("%s%s%s", line.text, *line.text ? ", " : "", equations->fields[f].name);
        if (!hidden && (!*line.text || ws_text_width(WS_LABEL_SIZE, longer.text) <= LABEL_WIDTH)) {
            line = longer;
        } else if (lines == 2) {
            hidden++;
        } else {
            ws_draw_text(d->page, x, y + LINE_HEIGHT * lines++, (ws_text_style){.size = WS_LABEL_SIZE, 0},
                         line.text);
            line = ws_caption_format("%s", equations->fields[f].name);
        }
    }
    if (!*line.text) return y;
    if (hidden) line = ws_caption_format("%s and %d more", line.text, hidden);
    ws_draw_text(d->page, x, y + LINE_HEIGHT * lines, (ws_text_style){.size = WS_LABEL_SIZE, 0}, line.text);
    return y + LINE_HEIGHT * (lines + 1);
}

static void draw_fields(drawing *d) {
    for (int number = 0, halves[WS_AXES]; number < 27; number++) {
        if (!halves_of(d, number, halves)) continue;
        ws_position position = 0;
        for (int axis = 0; axis < WS_AXES; axis++) position |= (ws_position)(halves[axis] & 1) << axis;
        double x = place(d, halves, 0), y = place(d, halves, 1);
        if (!position) ws_draw_marker(d->page, (ws_xy){x, y}, WS_DOT, 4, WS_GREY);
        if (halves[0] == 2 || halves[1] == 2 || halves[2] == 2) continue;
        for (int half_step = 0, line = (int)y + 18, drawn = 0; half_step < 2; half_step++) {
            int next = draw_group(d, position, half_step, (int)x + 12, line);
            ws_series style = style_of(half_step, "");
            if (next > line)
                ws_draw_marker(d->page, (ws_xy){x, y}, style.marker, drawn++ ? 6 : 9, style.colour);
            line = next;
        }
    }
}

static void draw_captions(drawing *d) {
    const ws_program *program = d->program;
    ws_draw_text(d->page, d->page->width / 2, 26, (ws_text_style){.size = WS_TITLE_SIZE, 0.5},
                 "Where each field lives in a cell");
    for (int axis = 0; axis < WS_AXES; axis++) {
        int end[WS_AXES] = {0};
        end[axis] = 2;
        char letter = ws_axis_letter(d->dimensions, axis);
        if (letter == '-') continue;
        ws_caption label = ws_caption_format("%c + %s m", letter,
                                             ws_caption_number(program->scheme.grid.spacing[axis]).text);
        bool beside = letter == 'x' && d->dimensions == 3; /* an edge passes above it */
        ws_draw_text(d->page, (int)place(d, end, 0) + 10 * beside,
                     (int)place(d, end, 1) + (letter == 'z' || beside ? 18 : -18),
                     (ws_text_style){.size = WS_TICK_SIZE, beside ? 0 : 0.5}, label.text);
    }
    ws_series whole = style_of(false, "at whole steps"), half = style_of(true, "at half steps");
    int y = d->page->height - 22, x = LEFT + ws_draw_legend_entry(d->page, LEFT, y, &whole, false);
    if (program->equations->form == WS_FORM_DT) ws_draw_legend_entry(d->page, x, y, &half, false);
}

bool ws_draw_cell(const ws_program *program, const char *path, ws_picture_options options, ws_error *error) {
    int dimensions = program->equations->dimensions, side = dimensions == 3 ? 480 : 400;
    int across = dimensions == 3 ? 210 : 0, up = dimensions == 3 ? 170 : 0, down = dimensions == 1 ? 0 : side;
    int width = side + across, height = up + ws_max(down, 60), margins = TOP + 70;
    ws_page_request request = {2 * LEFT + width, margins + height, 2 * LEFT + width * 3 / 4,
                               margins + height * 3 / 4};
    ws_auto_page page = {0};
    if (!ws_page_open(&page, options, request, error)) return false;
    double scale = fmin((double)(page.width - 2 * LEFT) / width, (double)(page.height - margins) / height);
    drawing d = {.page = &page,
                 .program = program,
                 .dimensions = dimensions,
                 .origin = {(page.width - scale * width) / 2, TOP + scale * up},
                 .axes = {{scale * side, 0},
                          {scale * across, -scale * up},
                          {dimensions == 1 ? scale * side : 0, scale * down}}};
    draw_lattice(&d, false);
    draw_lattice(&d, true);
    draw_fields(&d);
    draw_captions(&d);
    return ws_page_save(&page, path, error);
}
