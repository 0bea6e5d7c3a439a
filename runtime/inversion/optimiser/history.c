#include "runtime/inversion/optimiser/optimiser.h"

#define MAGIC "wavesmith checkpoint"
enum { CHECKPOINT_VERSION = 1 };

/* The log and the state follow it. */
typedef struct {
    char magic[24];
    uint16_t version, scheme; /* the latter is WS_SCHEME_REVISION, or 0 from release 0.1.0 */
    uint32_t iterations;
    uint64_t identity, checksum;
    char release[16];
    double initial_misfit;
} checkpoint_header;

static ws_path file_in(const ws_history *history, const char *name) {
    return ws_path_format("%s/iterations/%s", history->folder, name);
}

static uint64_t checksum_of(const ws_history *history, const ws_state_block *state,
                            const ws_parameterisation *params) {
    uint64_t hash = ws_hash(WS_HASH_START, history->log, (size_t)history->count * sizeof *history->log);
    for (const ws_state_block *block = state; block->bytes; block++) {
        hash = ws_hash(hash, block->bytes, block->count);
        for (int k = 0; k < block->vectors * params->count; k++) {
            ws_array part = ws_part_of(params, block->bytes, k);
            hash = ws_hash_planes(&params->portion, hash, &part);
        }
    }
    return hash;
}

/* It is the same file for any number of ranks. */
static bool save_checkpoint(const ws_history *history, const ws_parameterisation *params, ws_error *error) {
    checkpoint_header header = {MAGIC,
                                CHECKPOINT_VERSION,
                                WS_SCHEME_REVISION,
                                (uint32_t)history->count,
                                history->identity,
                                .release = WAVESMITH_VERSION};
    header.checksum = checksum_of(history, history->saving.state, params);
    header.initial_misfit = history->initial_misfit;
    ws_auto_writer writer = {0};
    if (!history->read_only && !ws_writer_open(&writer, file_in(history, "checkpoint.bin").text, error))
        return false;
    ws_writer_add(&writer, &header, sizeof header);
    ws_writer_add(&writer, history->log, (size_t)history->count * sizeof *history->log);
    for (const ws_state_block *block = history->saving.state; block->bytes; block++) {
        ws_writer_add(&writer, block->bytes, block->count);
        for (int k = 0; k < block->vectors * params->count; k++) {
            ws_array part = ws_part_of(params, block->bytes, k);
            if (!ws_write_planes(&params->portion, &part, &writer, error)) return false;
        }
    }
    return history->read_only || ws_writer_commit(&writer, error);
}

static void load_state(const ws_history *history, const ws_parameterisation *params, unsigned char *from) {
    const ws_portion *portion = &params->portion;
    for (const ws_state_block *block = history->state; block->bytes; from += block++->count) {
        memcpy(block->bytes, from, block->count);
        for (int k = 0; k < block->vectors * params->count; k++, from += ws_array_bytes(&portion->grid)) {
            ws_array held =
                ws_planes_of(portion, &(ws_array){.type = WS_FLOAT64, .data = from}, 0, portion->held);
            memcpy(ws_part_of(params, block->bytes, k).data, held.data, ws_array_bytes(&held));
        }
    }
}

/* Another release may round otherwise. */
static bool same_initial_misfit(const checkpoint_header *header, double misfit) {
    bool same_release = header->scheme == WS_SCHEME_REVISION &&
                        strncmp(header->release, WAVESMITH_VERSION, sizeof header->release) == 0;
    return fabs(header->initial_misfit - misfit) <= (same_release ? 1e-10 : 1e-3) * fabs(misfit);
}

/* What is wrong with the checkpoint, or NULL. */
static const char *load_checkpoint(ws_history *history, const ws_parameterisation *params,
                                   const ws_mapping *file, bool is_revised) {
    checkpoint_header header;
    if (file->size < sizeof header) return "it is truncated";
    memcpy(&header, file->bytes, sizeof header);
    if (memcmp(header.magic, MAGIC, sizeof MAGIC) != 0) return "it is no checkpoint";
    if (header.version != CHECKPOINT_VERSION) return "its format needs a later Wavesmith";
    bool same_misfit = same_initial_misfit(&header, history->initial_misfit);
    history->is_carried_over = !same_misfit && header.scheme != WS_SCHEME_REVISION && is_revised;
    if (header.identity != history->identity || !(same_misfit || history->is_carried_over))
        return "it is from a different inversion (the script, the data or the settings differ)";
    size_t log_bytes = header.iterations * sizeof *history->log, at = sizeof header + log_bytes, size = at;
    for (const ws_state_block *block = history->state; block->bytes; block++)
        size +=
            block->count + (size_t)(block->vectors * params->count) * ws_array_bytes(&params->portion.grid);
    if (size != file->size) return "it is truncated or damaged";
    if (!(history->log = malloc(log_bytes + 1))) return "memory ran out";
    history->count = (int)header.iterations;
    memcpy(history->log, file->bytes + sizeof header, log_bytes);
    load_state(history, params, file->bytes + at);
    return header.checksum == checksum_of(history, history->state, params) ? NULL : "it is damaged";
}

bool ws_resume_optimiser(ws_optimiser *optimiser, ws_error *error) {
    return ws_resume_history(&optimiser->history, optimiser->params,
                             ws_scheme_is_revised(ws_plan_of_derivatives(optimiser->derivatives)), error);
}

bool ws_resume_history(ws_history *history, const ws_parameterisation *params, bool is_revised,
                       ws_error *error) {
    ws_path path = file_in(history, "checkpoint.bin");
    ws_auto_mapping file = {0};
    if (!ws_path_exists(path.text)) {
        ws_note(&history->observer, "there is no checkpoint in %s, so this starts from the beginning",
                history->folder);
        return true;
    }
    if (!ws_map_file(path.text, &file, error)) return false;
    const char *fault = load_checkpoint(history, params, &file, is_revised);
    if (fault)
        return ws_file_error(
            error, path.text,
            "cannot resume: %s; choose another folder, or give --overwrite in place of --resume", fault);
    if (history->is_carried_over)
        ws_note(&history->observer,
                "the checkpoint is from release 0.1.0, whose scheme gave other misfits here, so its model is "
                "carried over and the search starts afresh from it");
    ws_note(&history->observer, "resuming after iteration %d", history->count);
    return true;
}

bool ws_write_log(const ws_history *history, const char *path, ws_error *error) {
    ws_writer table;
    if (!ws_writer_open(&table, path, error)) return false;
    ws_writer_format(&table, "iteration,stage,low_pass,evaluations,misfit_before,misfit\n");
    for (int k = 0; k < history->count; k++) {
        const ws_iteration *row = &history->log[k];
        ws_writer_format(&table, "%d,%d,%s,%d,%s,%s\n", k + 1, row->band + 1,
                         ws_number(row->low_pass, false).text, row->evaluations,
                         ws_number(row->before, false).text, ws_number(row->after, false).text);
    }
    return ws_writer_commit(&table, error);
}

static bool save_model(const ws_history *history, const ws_parameterisation *params, const double *model,
                       ws_error *error) {
    for (int k = 0; k < params->count; k++) {
        ws_stem stem = ws_file_stem(params->problem.equations->materials[params->bounds[k].material].name);
        ws_path path = file_in(history, ws_path_format("%s_%04d.npy", stem.text, history->count).text);
        ws_array part = ws_part_of(params, model, k);
        ws_auto_array rounded = {0};
        if (!ws_scaled_copy(&part, 1, params->problem.scheme.type, &rounded, error)) return false;
        if (!ws_write_planes_as_npy(&params->portion, &rounded, path.text, error)) return false;
    }
    return true;
}

/* Ranks that hold parts of the model send them to the one that writes. */
static bool save_iteration(const ws_history *history, const ws_parameterisation *params, const double *model,
                           ws_error *error) {
    bool writes = !history->read_only;
    if (!writes && !params->portion.communicator) return true;
    if (writes && !ws_make_folder(file_in(history, "").text, error)) return false;
    if (!save_model(history, params, model, error)) return false;
    if (writes && !ws_write_log(history, file_in(history, "misfit.csv").text, error)) return false;
    return save_checkpoint(history, params, error);
}

static void *save(void *context) {
    ws_history *history = context;
    history->saving.ok =
        save_iteration(history, history->saving.params, history->saving.model, &history->saving.error);
    return NULL;
}

static bool copy_state(ws_history *history) {
    ws_arena *arena = &history->saving.arena;
    int count = 0;
    while (history->state[count].bytes) count++;
    ws_state_block *copy = history->saving.state = WS_NEW(arena, ws_state_block, count + 1);
    for (int k = 0; !arena->failed && k < count; k++) {
        copy[k] = history->state[k];
        void *bytes = copy[k].count ? WS_NEW(arena, char, copy[k].count) : NULL;
        if (bytes) copy[k].bytes = memcpy(bytes, copy[k].bytes, copy[k].count);
    }
    return !arena->failed;
}

/* Ranks that hold parts of the model send messages, which only the caller's thread may do. */
static bool start_saving(ws_history *history, const ws_parameterisation *params, const double *model,
                         ws_error *error) {
    history->saving.params = params;
    history->saving.model = model;
    if (!copy_state(history)) return history->saving.state = NULL, ws_out_of_memory(error);
    history->saving.is_running =
        !params->portion.communicator && pthread_create(&history->saving.thread, NULL, save, history) == 0;
    if (history->saving.is_running) return true;
    save(history);
    return ws_await_history(history, error);
}

bool ws_await_history(ws_history *history, ws_error *error) {
    if (history->saving.is_running) pthread_join(history->saving.thread, NULL);
    bool ok = !history->saving.state || history->saving.ok;
    if (!ok) *error = history->saving.error, error->status = WS_FAILED;
    ws_arena_free(&history->saving.arena);
    history->saving.is_running = false;
    history->saving.state = NULL;
    return ok;
}

bool ws_record_iteration(ws_history *history, ws_iteration iteration, const ws_parameterisation *params,
                         const double *model, ws_error *error) {
    if (!ws_await_history(history, error)) return false;
    ws_iteration *log = realloc(history->log, (size_t)(history->count + 1) * sizeof *log);
    if (!log) return ws_out_of_memory(error);
    history->log = log;
    log[history->count++] = iteration;

    if (history->clear && history->count == 1) history->clear(history->context);
    if (history->folder && !start_saving(history, params, model, error)) return false;
    ws_note(&history->observer, "iteration %d: misfit %.6g, from %.6g", history->count, iteration.after,
            iteration.before);
    return true;
}

void ws_close_history(ws_history *history) {
    ws_arena_free(&history->saving.arena);
    free(history->log);
    *history = (ws_history){0};
}
