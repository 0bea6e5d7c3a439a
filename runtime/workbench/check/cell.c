/* One cell of the staggered grid, with each field where it lives. */
#include "runtime/plot/drawing/drawing.h"
#include "runtime/workbench/check/analysis.h"

enum { LEFT = 70, TOP = 80, LABEL_WIDTH = 170, LINE_HEIGHT = 19 };

typedef struct {
    ws_canvas canvas;
    const ws_program *program;
    int dimensions;
    double origin[2], axes[WS_AXES][2]; /* pixels */
} drawing;

/* Of a place counted in half cells. */
static double pixel(const drawing *d, const int *halves, int coordinate) {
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
            ws_draw_line(&d->canvas, pixel(d, from, 0), pixel(d, from, 1), pixel(d, to, 0), pixel(d, to, 1),
                         edges ? 2 : 1.5, edges ? WS_GREY : WS_PALE);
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
            d->program->coupling.goes_first[f] != half_step)
            continue;
        ws_caption longer =
            ws_caption_format("%s%s%s", line.text, *line.text ? ", " : "", equations->fields[f].name);
        if (!hidden && (!*line.text || ws_text_width(WS_LABEL_SIZE, longer.text) <= LABEL_WIDTH)) {
            line = longer;
        } else if (lines == 2) {
            hidden++;
        } else {
            ws_draw_text(&d->canvas, x, y + LINE_HEIGHT * lines++, (ws_text_style){WS_LABEL_SIZE, 0, false},
                         line.text);
            line = ws_caption_format("%s", equations->fields[f].name);
        }
    }
    if (!*line.text) return y;
    if (hidden) line = ws_caption_format("%s and %d more", line.text, hidden);
    ws_draw_text(&d->canvas, x, y + LINE_HEIGHT * lines, (ws_text_style){WS_LABEL_SIZE, 0, false}, line.text);
    return y + LINE_HEIGHT * (lines + 1);
}

static void draw_fields(drawing *d) {
    for (int number = 0, halves[WS_AXES]; number < 27; number++) {
        if (!halves_of(d, number, halves)) continue;
        ws_position position = 0;
        for (int axis = 0; axis < WS_AXES; axis++) position |= (ws_position)(halves[axis] & 1) << axis;
        double x = pixel(d, halves, 0), y = pixel(d, halves, 1);
        if (!position) ws_draw_marker(&d->canvas, x, y, WS_DOT, 4, WS_GREY);
        if (halves[0] == 2 || halves[1] == 2 || halves[2] == 2) continue;
        for (int half_step = 0, line = (int)y + 18, drawn = 0; half_step < 2; half_step++) {
            int next = draw_group(d, position, half_step, (int)x + 12, line);
            ws_series style = style_of(half_step, "");
            if (next > line) ws_draw_marker(&d->canvas, x, y, style.marker, drawn++ ? 6 : 9, style.colour);
            line = next;
        }
    }
}

static void draw_captions(drawing *d) {
    const ws_program *program = d->program;
    ws_draw_text(&d->canvas, d->canvas.width / 2, 26, (ws_text_style){WS_TITLE_SIZE, 0.5, false},
                 "Where each field lives in a cell");
    for (int axis = 0; axis < WS_AXES; axis++) {
        int end[WS_AXES] = {0};
        end[axis] = 2;
        char letter = ws_axis_letter(d->dimensions, axis);
        if (letter == '-') continue;
        ws_caption label = ws_caption_format("%c + %s m", letter,
                                             ws_caption_number(program->scheme.grid.spacing[axis]).text);
        bool beside = letter == 'x' && d->dimensions == 3; /* an edge passes above it */
        ws_draw_text(&d->canvas, (int)pixel(d, end, 0) + 10 * beside,
                     (int)pixel(d, end, 1) + (letter == 'z' || beside ? 18 : -18),
                     (ws_text_style){WS_TICK_SIZE, beside ? 0 : 0.5, false}, label.text);
    }
    ws_series whole = style_of(false, "at whole steps"), half = style_of(true, "at half steps");
    int y = d->canvas.height - 22, x = LEFT + ws_draw_legend_entry(&d->canvas, LEFT, y, &whole, false);
    if (program->equations->form == WS_FORM_DT) ws_draw_legend_entry(&d->canvas, x, y, &half, false);
}

bool ws_draw_cell(const ws_program *program, const char *path, ws_error *error) {
    int dimensions = program->equations->dimensions, side = dimensions == 3 ? 480 : 400;
    int across = dimensions == 3 ? 210 : 0, up = dimensions == 3 ? 170 : 0, down = dimensions == 1 ? 0 : side;
    drawing d = {.program = program,
                 .dimensions = dimensions,
                 .origin = {LEFT, TOP + up},
                 .axes = {{side, 0}, {across, -up}, {dimensions == 1 ? side : 0, down}}};
    if (!ws_canvas_create(&d.canvas, 2 * LEFT + side + across, TOP + up + ws_max(down, 60) + 70,
                          WS_SEQUENTIAL, error))
        return false;
    draw_lattice(&d, false);
    draw_lattice(&d, true);
    draw_fields(&d);
    draw_captions(&d);
    bool ok = ws_canvas_save_png(&d.canvas, path, error);
    ws_canvas_free(&d.canvas);
    return ok;
}
