/* Command lines, a word a line: flags, numbers, sizes, settings, options and schedules. Paths are left out.
 */
#include "codegen/emit/emit.h"
#include "dsl/cli/array_flags.h"
#include "tests/fuzz/harness.h"

#include <stdlib.h>

enum { MOST_WORDS = 64 };

/* Tuning results hold such a text too. */
static void read_schedule(const char *text) {
    ws_schedule schedule = {0}, again = {0};
    ws_error error;
    char written[160];
    if (!fuzz_accepted(ws_parse_schedule(text, &schedule, &error), &error)) return;
    ws_format_schedule(&schedule, written, sizeof written);
    if (ws_parse_schedule(written, &again, &error)) REQUIRE(memcmp(&again, &schedule, sizeof again) == 0);
}

static void read_array(cli_call call) {
    float values[48] = {1, 2, 3};
    ws_dataset dataset;
    ws_path part;
    call.words = (char *[]){(char *)fuzz_file("a.bin", values, sizeof values)};
    if (fuzz_accepted(cli_read_dataset(&call, call.command == &cli_plot, &dataset, &part), &call.error))
        fuzz_touch(&dataset.values);
    ws_dataset_free(&dataset);
}

static void differentiate(const cli_call *call) {
    static const char script[] = "option('number', 1.5) option('flag', true) option('text', '')\n"
                                 "return simulation { equations = equations(function() local u = field('u')\n"
                                 "    Next[u] = material('c') * u { x = 1 } end), grid = { nx = 4, spacing = "
                                 "1 }, model = { c = 0.5 },\n"
                                 "  initial = { u = 1 }, time = { steps = 3 }, final = { 'u' },\n"
                                 "  loss = function(results) return 0, { final_u = results.final_u } end }";
    static const char *const harmless =
        " memory by every misfit compressed schedule iterations batch format ";
    wavesmith *w = wavesmith_create();
    REQUIRE(w && !wavesmith_set(w, "backend", "reference") && !wavesmith_set(w, "threads", "1"));
    wavesmith_status status = WAVESMITH_OK;
    for (int k = 0; !status && call->command->flags[k].name; k++) {
        const cli_flag *flag = &call->command->flags[k];
        if (call->arguments[k].text && strstr(harmless, ws_path_format(" %s ", flag->name).text))
            status = cli_apply_setting(w, flag, call->arguments[k].text);
    }
    for (int k = 1; !status && k < call->word_count; k++) {
        char *value = strchr(call->words[k], '=');
        if (value) *value++ = '\0';
        status = wavesmith_set_option(w, call->words[k], value);
    }
    if (!status) status = wavesmith_load_text(w, "case.lua", script);
    if (!status) status = wavesmith_gradient(w, NULL, NULL);
    if (status == WAVESMITH_FAILED) fuzz_failure(wavesmith_message(w), __FILE__, __LINE__);
    wavesmith_destroy(w);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t count) {
    static const cli_command *const commands[] = {&cli_run,     &cli_check, &cli_compare,  &cli_tune,
                                                  &cli_emit,    &cli_plot,  &cli_gradient, &cli_migrate,
                                                  &cli_convert, &cli_invert};
    char *text = fuzz_text(bytes, count), *rest = text, *words[MOST_WORDS + 1] = {0};
    for (int k = 0; k < MOST_WORDS && rest; k++) words[k] = strsep(&rest, "\n");
    for (size_t k = 0; k < sizeof commands / sizeof *commands; k++) {
        cli_call call = {.command = commands[k]};
        if (!words[0] || strcmp(words[0], commands[k]->name) != 0 ||
            !fuzz_accepted(cli_parse(&call, words + 1), &call.error))
            continue;
        if (cli_value(&call, "schedule")) read_schedule(cli_value(&call, "schedule"));
        if (commands[k] == &cli_convert || commands[k] == &cli_plot) read_array(call);
        if (commands[k] == &cli_gradient) differentiate(&call);
    }
    free(text);
    return 0;
}
