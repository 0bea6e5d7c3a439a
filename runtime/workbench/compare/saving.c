/* The traces of each run and reference as .npy files, with an index. */
#include "runtime/system/text/words.h"
#include "runtime/workbench/compare/comparison.h"

static ws_path in_folder(const ws_comparison *c, const char *name) {
    return ws_path_format("%s/compare_traces/%s", c->presentation.folder, name);
}

ws_caption ws_traces_name(int k, bool of_reference) {
    return ws_caption_format("%s%d", of_reference ? "reference" : "run", k);
}

static ws_path path_of(const ws_comparison *c, int k, bool of_reference, const ws_problem *problem,
                       int quantity) {
    ws_stem stem = ws_file_stem(ws_quantity_name(problem->equations, problem->record[quantity]));
    return in_folder(c, ws_path_format("%s_%s.npy", ws_traces_name(k, of_reference).text, stem.text).text);
}

bool ws_claim_traces(const ws_comparison *c, int k, const ws_problem *problem, ws_error *error) {
    const ws_write_policy *policy = c->presentation.policy;
    if (!c->presentation.folder) return true;
    int kinds = 2;
    for (int earlier = 0; earlier < k; earlier++)
        if (c->results[earlier].physics == c->results[k].physics) kinds = 1;
    for (int n = 0; n < kinds * problem->record_count; n++)
        if (!ws_claim_file(policy, path_of(c, k, n % kinds, problem, n / kinds).text, error)) return false;
    return k > 0 || ws_claim_file(policy, in_folder(c, "index.json").text, error);
}

/* As a run writes them: (shots, receivers, samples), with zeros where a shot has fewer receivers. */
bool ws_save_traces(const ws_comparison *c, int k, bool of_reference, const ws_problem *problem,
                    const ws_recording *recording, ws_error *error) {
    if (!c->presentation.folder) return true;
    size_t shape[] = {(size_t)problem->shot_count, 0, (size_t)recording->samples};
    for (int s = 0; s < problem->shot_count; s++)
        shape[1] = (size_t)ws_max((int)shape[1], problem->shots[s].receiver_count);
    ws_auto_array array = {0};
    if (!ws_make_folder(in_folder(c, "").text, error) ||
        !ws_array_create(&array, 3, shape, problem->scheme.type, error))
        return false;
    for (int q = 0; q < recording->quantities; q++) {
        const double *values = ws_trace_of(recording, q, 0);
        for (size_t s = 0, at = 0; s < shape[0]; s++)
            for (size_t n = 0; n < shape[1] * shape[2]; n++)
                ws_array_set(&array, at++,
                             n / shape[2] < (size_t)problem->shots[s].receiver_count ? *values++ : 0);
        ws_path path = path_of(c, k, of_reference, problem, q);
        if (!ws_npy_write(path.text, &array, error)) return false;
        ws_register_file(path.text);
    }
    return true;
}

bool ws_save_index(const ws_comparison *c, ws_error *error) {
    if (!c->presentation.folder) return true;
    ws_path path = in_folder(c, "index.json");
    if (!ws_json_save(ws_comparison_json(c), path.text, error)) return false;
    ws_register_file(path.text);
    ws_note(&c->observer, "Saved the traces in %s", in_folder(c, "").text);
    return true;
}
