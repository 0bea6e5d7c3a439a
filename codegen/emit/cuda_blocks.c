/* Which cells a thread of a sweep updates. The engine counts the blocks alike. */
#include "codegen/emit/cuda.h"

/* Blocks are numbered z fastest, and blockIdx.y is the shot. In 2D threadIdx.y goes along x. */
static void write_place_in_plane(ws_coder *coder, const ws_schedule *schedule) {
    const char *fast = coder->index[WS_FAST];
    bool walks = coder->program->equations->dimensions == 2;
    ws_put(coder, "const int WIDTH = %d * LANES, COLUMNS = (SIZE_2 + WIDTH - 1) / WIDTH;", schedule->tile[2]);
    ws_put(coder, "const int corner = blockIdx.x %% COLUMNS * WIDTH, %s = corner + threadIdx.x * LANES;",
           fast);
    if (walks) {
        ws_put(coder,
               "const int first = FIRST_ROW + (blockIdx.x / COLUMNS * %d + threadIdx.y) * %d, end = "
               "min(first + %d, END_ROW);",
               schedule->tile[1], schedule->tile[0], schedule->tile[0]);
        ws_put(coder,
               "[[maybe_unused]] const bool x_in_middle = first >= MIDDLE_0 && end <= HIGH_0, z_in_middle = "
               "corner >= MIDDLE_2 "
               "&& corner + WIDTH <= HIGH_2;");
    }
    ws_put(coder, "if (%s >= SIZE_2%s) return;", fast, walks ? " || first >= end" : "");
}

/* Blocks are numbered by column, then y within a band, then x, so that a band's neighbouring planes meet in
 * cache. */
static void write_place_in_box(ws_coder *coder, const ws_schedule *schedule) {
    int rows = schedule->tile[0];
    const ws_extent *extents = coder->program->extents;
    ws_write_comment(coder, "Along each axis, the cells that need no code for its edges.");
    for (int axis = 0; axis < WS_AXES; axis++)
        ws_put(coder, "const int FIRST_INNER_%d = %s, END_INNER_%d = %s;", axis,
               ws_size_code(coder, extents[axis].inner[WS_LOW], false), axis,
               ws_size_code(coder, extents[axis].inner[WS_HIGH], false));
    ws_write_comment(coder, "Those of z are cut into columns, and so are its two ends, side by side. "
                            "Widths are in threads.");
    ws_put(coder, "const unsigned WIDTH = %d, DEPTH = %d, LINES = %s;", schedule->tile[2], schedule->tile[1],
           ws_size_code(coder, ws_band_lines(schedule, extents[1].size), false));
    ws_put(coder,
           "const unsigned INNER = (END_INNER_2 - FIRST_INNER_2) / LANES, OUTER = SIZE_2 / LANES - INNER;");
    ws_put(coder, "const unsigned INNER_COLUMNS = (INNER + WIDTH - 1) / WIDTH, COLUMNS = INNER_COLUMNS + "
                  "(OUTER + WIDTH - 1) / WIDTH;");
    ws_put(coder, "const walks<%d> rows(FIRST_ROW, FIRST_INNER_0, END_INNER_0, END_ROW);", rows);
    if (rows == 1) ws_write_comment(coder, "A launch starts where the last ended, which is still in cache.");
    ws_put(coder, "const unsigned block = %sblockIdx.x;",
           rows == 1 ? "launch.is_reversed ? gridDim.x - 1 - blockIdx.x : " : "");
    ws_put(coder, "const unsigned column = block %% COLUMNS, line = block / COLUMNS, band = line / "
                  "(LINES * rows.count);");
    ws_put(coder, "const int walk = line / LINES %% rows.count, first = rows.start(walk), end = %s;",
           rows > 1 ? "rows.start(walk + 1)" : "first + 1");
    ws_put(coder, "const bool z_in_middle = column < INNER_COLUMNS;");
    ws_put(coder, "const unsigned corner = (z_in_middle ? column : column - INNER_COLUMNS) * WIDTH;");
    ws_write_comment(coder, "A narrow column takes more rows to a block, so that no thread idles.");
    ws_put(coder, "const unsigned item = (line %% LINES * DEPTH + threadIdx.y) * WIDTH + threadIdx.x, left = "
                  "(z_in_middle ? INNER : OUTER) - corner;");
    ws_put(coder,
           "const unsigned row = left >= WIDTH ? item / WIDTH : z_in_middle ? item / max(INNER %% WIDTH, "
           "1u) : item / max(OUTER %% WIDTH, 1u);");
    ws_put(coder, "const int y = band * LINES * DEPTH + row, along = (corner + item - row * min(left, "
                  "WIDTH)) * LANES;");
    ws_put(coder, "const int z = z_in_middle ? FIRST_INNER_2 + along : along < FIRST_INNER_2 ? along : along "
                  "+ INNER * LANES;");
    ws_put(coder, "if (row >= LINES * DEPTH || y >= SIZE_1) return;");
    ws_put(coder, "[[maybe_unused]] const bool x_in_middle = first >= FIRST_INNER_0 && end <= END_INNER_0, "
                  "y_in_middle = "
                  "y >= FIRST_INNER_1 && y < END_INNER_1;");
}

void ws_write_thread_place(ws_coder *coder, const ws_schedule *schedule) {
    const ws_program *program = coder->program;
    if (program->equations->dimensions > 1)
        ws_put(coder, "const int FIRST_ROW = %s, END_ROW = %s;", program->in_parts ? "launch.first_row" : "0",
               program->in_parts ? "launch.end_row" : "SIZE_0");
    (program->equations->dimensions == 3 ? write_place_in_box : write_place_in_plane)(coder, schedule);
}
