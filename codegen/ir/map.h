/* Maps: the kernels around the time step, such as that from materials to coefficients. See abi.h. */
#ifndef WS_MAP_H
#define WS_MAP_H

#include "codegen/ir/formula.h"

/* A WS_UNKNOWN with an index from here on reads the cotangents, and one below it the inputs. */
enum { WS_FIRST_COTANGENT = 1 << 16 };

typedef struct {
    const char *purpose;
    ws_map_info info;
    ws_formula formula; /* has a root for each write; a leaf's index is the number of its read */
} ws_map;

/* Each value reads materials, dt and WS_UNKNOWNs, and goes to its target. False if memory ran out. */
bool ws_make_map(ws_graph *graph, const ws_expr *values, const ws_map_access *targets, int count,
                 ws_arena *arena, ws_map *map);
/* `spans` has one for each read, then for each write, then the scratch. */
void ws_interpret_map(const ws_map *map, double *spans, int count);

#endif
