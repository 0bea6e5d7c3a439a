/* Maps as C and as CUDA. Both give the interpreter's bits. */
#include "codegen/emit/emit.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

extern const char ws_template_c_maps[], ws_template_cuda_maps[], ws_template_cuda_support[],
    ws_template_cuda_periodic[], ws_template_cuda_views[], ws_template_float16[], ws_template_launch[],
    ws_template_math[];

static ws_number_text whole(int number) {
    ws_number_text result;
    snprintf(result.text, sizeof result.text, "%d", number);
    return result;
}

static const char *const spellings[WS_OP_COUNT] = {[WS_NEG] = "-r$a$",
                                                   [WS_ABS] = "MAP_ABS(r$a$)",
                                                   [WS_SQRT] = "MAP_SQRT(r$a$)",
                                                   [WS_EXP] = "MAP_CALL(ws_exp, r$a$)",
                                                   [WS_LOG] = "MAP_CALL(ws_log, r$a$)",
                                                   [WS_SIN] = "MAP_CALL(ws_sin, r$a$)",
                                                   [WS_COS] = "MAP_CALL(ws_cos, r$a$)",
                                                   [WS_ADD] = "r$a$ + r$b$",
                                                   [WS_SUB] = "r$a$ - r$b$",
                                                   [WS_MUL] = "r$a$ * r$b$",
                                                   [WS_DIV] = "r$a$ / r$b$",
                                                   [WS_POW] = "MAP_POW(r$a$, r$b$)",
                                                   [WS_MIN] = "MAP_CHOOSE(r$a$ < r$b$, r$a$, r$b$)",
                                                   [WS_MAX] = "MAP_CHOOSE(r$b$ < r$a$, r$a$, r$b$)",
                                                   [WS_LT] = "MAP_TRUTH(r$a$ < r$b$)",
                                                   [WS_LE] = "MAP_TRUTH(r$a$ <= r$b$)",
                                                   [WS_EQ] = "MAP_TRUTH(r$a$ == r$b$)",
                                                   [WS_WHERE] = "MAP_CHOOSE(r$a$ != 0.0, r$b$, r$c$)"};

static void write_instruction(const ws_map *map, const ws_instruction *instruction, bool cuda, ws_text *out) {
    const ws_node *node = &instruction->node;
    ws_text_format(out, "        r%d = ", instruction->result);
    if (spellings[node->op]) {
        ws_text_fill(out, spellings[node->op],
                     (ws_hole[]){{"a", whole(node->operand[0]).text},
                                 {"b", whole(node->operand[1]).text},
                                 {"c", whole(node->operand[2]).text},
                                 {0}});
    } else if (node->op == WS_CONSTANT || node->op == WS_WEIGHT) {
        uint64_t bits;
        memcpy(&bits, &node->value, sizeof bits);
        ws_text_format(out, "MAP_CONSTANT(0x%" PRIx64 "ULL)", bits);
    } else if (cuda) {
        const ws_map_access *read = &map->info.reads[node->index];
        ws_text_format(out, "read_operand(operands + %d, %d, i + %d, j + %d, k + %d)", read->operand,
                       read->component, read->offset[0], read->offset[1], read->offset[2]);
    } else {
        ws_text_format(out, "SPAN(%d)", node->index);
    }
    ws_text_add(out, ";\n");
}

static void write_body(const ws_map *map, bool cuda, ws_text *out) {
    const ws_formula *formula = &map->formula;
    for (int r = 0; r < formula->register_count; r++) ws_text_format(out, "        map_value r%d;\n", r);
    for (int k = 0; k < formula->count; k++) write_instruction(map, &formula->code[k], cuda, out);
    for (int k = 0; k < map->info.write_count; k++) {
        const ws_map_access *write = &map->info.writes[k];
        if (cuda)
            ws_text_format(out, "        %s(operands + %d, %d, i, j, k, r%d);\n",
                           write->operand == WS_MAP_OUTPUTS ? "write_operand" : "raise_operand",
                           write->operand, write->component, formula->results[k]);
        else
            ws_text_format(out, "        SPAN(%d) = r%d;\n", map->info.read_count + k, formula->results[k]);
    }
}

void ws_emit_c_maps(const ws_program *program, int count, int most_instructions, ws_text *out) {
    ws_text maps = {0}, table = {0};
    for (int m = 0; m < count; m++) {
        const ws_map *map = &program->maps.items[m];
        if (map->formula.count > most_instructions) continue;
        ws_text_format(&maps,
                       "/* %s. */\nstatic void map_%d(double *spans, int count) {\n    for (int k = 0; k < "
                       "count; k += 4) {\n",
                       map->purpose, m);
        write_body(map, false, &maps);
        ws_text_add(&maps, "    }\n}\n\n");
        ws_text_format(&table, "[%d] = map_%d, ", m, m);
    }
    if (strstr(ws_text_string(&maps), "(ws_") || strstr(ws_text_string(&maps), "MAP_POW"))
        ws_text_format(out, "\n%s", ws_template_math);
    ws_text_fill(out, ws_template_c_maps,
                 (ws_hole[]){{"span", whole(WS_SPAN).text},
                             {"maps", ws_text_string(&maps)},
                             {"count", whole(ws_max(program->maps.count, 1)).text},
                             {"table", table.length ? table.data : "0"},
                             {0}});
    out->failed |= maps.failed || table.failed;
    ws_text_free(&maps);
    ws_text_free(&table);
}

void ws_emit_cuda_support(const ws_program *program, bool has_fixed, ws_span maps, ws_text *out) {
    ws_text_format(out, "typedef %s real;\n#define WS_MATH inline __device__ __noinline__\n%s\n%s\n",
                   ws_type_c_name(program->scheme.type), ws_template_math, ws_template_launch);
    if (program->scheme.stores_float16) ws_text_add(out, ws_template_float16);
    ws_text_format(out, "%s\n%s\n", ws_template_cuda_views, has_fixed ? ws_template_cuda_support : "");
    if (has_fixed && ws_is_periodic(program)) ws_text_format(out, "%s\n", ws_template_cuda_periodic);
    if (maps.count)
        ws_text_fill(out, ws_template_cuda_maps, (ws_hole[]){{"side", whole(WS_BLOCK_SIDE).text}, {0}});
    for (int m = maps.first; m < maps.first + maps.count; m++) {
        ws_text_format(out,
                       "\n/* %s. */\nextern \"C\" __global__ void __launch_bounds__(256) map_%d(const "
                       "ws_operand *operands, "
                       "int nx, int ny, int nz) {\n    each_cell(nx, ny, nz, [&](int i, int j, int k) {\n",
                       program->maps.items[m].purpose, m);
        write_body(&program->maps.items[m], true, out);
        ws_text_add(out, "    });\n}\n");
    }
}
