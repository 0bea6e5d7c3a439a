/* A program as text, for people who follow the passes. */
#ifndef WS_DUMP_H
#define WS_DUMP_H

#include "codegen/ir/layout.h"

/* The equations, with each field's place and leapfrog group. */
void ws_dump_equations(const ws_program *program, ws_text *text);
/* The arrays, stencils and stages. With `rounded` the updates' code, and else their values. */
void ws_dump_program(ws_program *program, bool rounded, ws_text *text);
void ws_dump_layout(const ws_program *program, const ws_layout *layout, ws_text *text);

/* Such as "(x+1/2, z)". */
typedef struct {
    char text[32];
} ws_position_text;
ws_position_text ws_spell_position(int dimensions, ws_position position);
/* When a field has its values, in steps: "n" or "n+1/2". */
static inline const char *ws_spell_instant(const ws_program *program, int field) {
    return program->coupling.goes_first[field] ? "n+1/2" : "n";
}
/* "staggered", "centred", "second" or "interpolation". */
const char *ws_family_name(int family);

#endif
