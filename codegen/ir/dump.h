/* A program as text, for people who follow the passes. */
#ifndef WS_DUMP_H
#define WS_DUMP_H

#include "codegen/ir/layout.h"
#include "codegen/ir/staggering.h"

/* The equations, with each field's place and leapfrog group. */
void ws_dump_equations(const ws_program *program, ws_text *text);
/* The arrays, stencils and stages. With `rounded` the updates' code, and else their values. */
void ws_dump_program(ws_program *program, bool rounded, ws_text *text);
void ws_dump_layout(const ws_program *program, const ws_layout *layout, ws_text *text);

/* When a field has its values, in steps: "n" or "n+1/2". */
static inline const char *ws_spell_time_level(const ws_program *program, int field) {
    return ws_is_on_half_steps(program->equations, &program->coupling, field) ? "n+1/2" : "n";
}
/* "staggered", "centred", "second" or "interpolation". */
const char *ws_family_name(int family);

#endif
