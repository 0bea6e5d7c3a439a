/* Finds a model's contacts: strong contrasts between neighbouring nodes, which stencils and points must not
 * read across. */
#include "runtime/plan/scan/scan.h"

#include <string.h>

/* The rows around contacts that points there may read. */
enum { POINT_ROWS = 8 };

/* A span of nodes along the fast axis. */
static void classify(const ws_scan *scan, double *registers, const int *node, int count,
                     unsigned char *nodes) {
    const ws_formula *formula = &scan->compilation->formulas->contacts;
    int seafloor = scan->compilation->program->scheme.seafloor;
    ws_material_reader reader = ws_reader_at_node(scan, node);
    ws_run_formula(formula, registers, count, ws_read_materials, &reader);
    for (int k = 0; k < count; k++) {
        unsigned bits = (unsigned)ws_formula_result(formula, registers, 0)[k];
        if (seafloor && node[WS_FAST] + k == seafloor) bits &= ~(1U << WS_FAST);
        nodes[k] = (unsigned char)bits;
    }
}

bool ws_count_contacts(const ws_scan *scan, ws_box box, ws_contact_counts *rows) {
    double *registers = ws_new_registers(&scan->compilation->formulas->contacts);
    unsigned char nodes[WS_SPAN];
    int count = box.high[WS_FAST] - box.low[WS_FAST];
    for (int x = box.low[0]; registers && x < box.high[0]; x++)
        for (int y = box.low[1]; y < box.high[1]; y++) {
            classify(scan, registers, (int[]){x, y, box.low[WS_FAST]}, count, nodes);
            for (int k = 0; k < WS_AXES * count; k++)
                rows[box.low[WS_FAST] + k / WS_AXES][k % WS_AXES] += nodes[k / WS_AXES] >> k % WS_AXES & 1;
        }
    bool ok = registers != NULL;
    free(registers);
    return ok;
}

ws_contacts ws_summarise_contacts(const ws_compilation *c, ws_contact_counts *rows) {
    const int *size = c->descriptor.grid_size;
    ws_contacts contacts = {0};
    for (int row = 0; row < size[WS_FAST]; row++) {
        if (!rows[row][0] && !rows[row][1] && !rows[row][2]) continue;
        if (!contacts.end_row) contacts.first_row = row;
        contacts.end_row = row + 2;
        bool is_flat = rows[row][WS_FAST] == (int64_t)size[0] * size[1] &&
                       contacts.flat_count < WS_MAX_FLAT_CONTACTS && !c->descriptor.period[WS_FAST];
        if (is_flat) contacts.flat[contacts.flat_count++] = row;
        for (int axis = 0; axis < WS_AXES - is_flat; axis++)
            contacts.axes |= (unsigned)(rows[row][axis] > 0) << axis;
    }
    return contacts;
}

bool ws_map_contacts(const ws_compilation *c, const ws_materials *materials, ws_arena *arena,
                     ws_contact_map *map, ws_error *error) {
    const ws_contacts *contacts = &c->program->scheme.contacts;
    const int *size = c->descriptor.grid_size;
    *map = (ws_contact_map){0};
    if (!contacts->axes && !contacts->flat_count) return true;
    int margin = c->descriptor.period[WS_FAST] ? size[WS_FAST] : POINT_ROWS;
    map->first_row = ws_max(contacts->first_row - margin, 0);
    map->rows = ws_max(ws_min(contacts->end_row + margin, size[WS_FAST]) - map->first_row, 0);
    /* Flat contacts are the same in every column. */
    map->is_flat = !contacts->axes;
    size_t columns = map->is_flat ? 1 : (size_t)size[0] * (size_t)size[1];
    ws_materials on_host;
    double *registers = ws_new_registers(&c->formulas->contacts);
    map->nodes = WS_NEW(arena, unsigned char, columns *(size_t)map->rows);
    bool ok = ws_materials_on(NULL, materials, &on_host, error) &&
              ((registers && map->nodes) || ws_out_of_memory(error));
    for (size_t column = 0; ok && column < columns; column++)
        for (int row = 0; row < map->rows; row += WS_SPAN)
            classify(&(ws_scan){c, .materials = &on_host}, registers,
                     (int[]){(int)(column / (size_t)size[1]), (int)(column % (size_t)size[1]),
                             map->first_row + row},
                     ws_min(WS_SPAN, map->rows - row), map->nodes + column * (size_t)map->rows + row);
    ws_release_materials(&on_host);
    free(registers);
    return ok;
}
