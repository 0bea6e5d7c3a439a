/* Gives a plan new values of its materials. */
#include "runtime/plan/internal.h"

#include <stdlib.h>
#include <string.h>

static bool is_admissible(ws_plan *plan, const ws_model *model, ws_error *error) {
    ws_model_facts facts;
    return ws_survey_model(plan, model, &facts, error) && ws_check_stable(plan, &facts, plan->job.dt, error);
}

/* One pass gives the coefficients, and usually shows that all is well. Any doubt goes to the survey, whose
 * complaints are the clearer ones. */
static bool replace_model(ws_plan *plan, const ws_model *model, bool same_numbers, ws_error *error) {
    ws_audit audit = {.same_numbers = same_numbers};
    if (!ws_open_peaks(plan->program, &plan->formulas.patch, &audit.peaks)) return ws_out_of_memory(error);
    bool written = ws_write_coefficients(plan, plan->engine, model, &audit, error);
    bool cleared = written && !audit.doubtful && ws_prove_stable(plan, model, &audit.peaks);
    free(audit.peaks.sizes);
    return (cleared || is_admissible(plan, model, error)) && written && ws_weigh_sources(plan, model, error);
}

static void begin_reload(ws_plan *plan) {
    plan->started = ws_now();
    plan->report.seconds.compile = 0;
    plan->engine->error.status = WS_OK;
}

static bool end_reload(ws_plan *plan, bool ok) {
    plan->refused = !ok;
    plan->report.seconds.setup = ws_now() - plan->started - plan->report.seconds.compile;
    return ok;
}

static bool reload_on_host(ws_plan *plan, ws_model *model, ws_error *error) {
    double before[WS_MAX_MATERIALS];
    memcpy(before, plan->parameters, sizeof before);
    bool ok = ws_fetch_model(plan, model, error);
    bool same_numbers =
        !plan->refused && memcmp((void *)before, (void *)plan->parameters, sizeof before) == 0;
    if (ok && plan->problem->slab)
        ok = ws_install_model(plan, model, error);
    else if (ok && ws_model_varies(plan))
        ok = replace_model(plan, model, same_numbers, error);
    else if (ok && !same_numbers)
        ok = is_admissible(plan, model, error) && ws_install_model(plan, model, error);
    return ok;
}

bool ws_reload_plan(ws_plan *plan, ws_model *model, ws_error *error) {
    begin_reload(plan);
    return end_reload(plan, reload_on_host(plan, model, error));
}

bool ws_plan_reload(ws_plan *plan, ws_error *error) {
    if (plan->aperture) return ws_reload_apertures(plan, error);
    begin_reload(plan);
    ws_model model = {0};
    bool installed = false, ok = (!ws_audits_on_gpu(plan) || ws_reload_on_gpu(plan, &installed, error)) &&
                                 (installed || reload_on_host(plan, &model, error));
    ws_release_model(&model);
    return end_reload(plan, ok);
}
