/* What the commands share: their output, and for those that take a script settings, options and signals. */
#include "dsl/cli/cli.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

/* A signal handler has no other way to its handle. */
static wavesmith *_Atomic running;

static void on_signal(int number) {
    (void)number;
    wavesmith *w = running;
    if (w) wavesmith_stop(w);
}

/* The first signal stops the run cleanly; a second one kills. */
static void catch_signals(void) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGXFSZ, SIG_IGN); /* a write past the limit on file size then fails like one to a full disk */
}

bool cli_succeeded(cli_call *call, wavesmith_status status) {
    if (status) ws_error_set(&call->error, (ws_status)status, WS_NOWHERE, "%s", wavesmith_message(call->w));
    return !status;
}

bool cli_print(cli_call *call, const char *text) {
    return (fputs(text, stdout) >= 0 && fflush(stdout) == 0) ||
           ws_runtime_error(&call->error, "wavesmith: cannot write to standard output: %s", strerror(errno));
}

wavesmith_status cli_apply_setting(wavesmith *w, const cli_flag *flag, const char *text) {
    if (strncmp(flag->name, "no-", 3) == 0) return wavesmith_set(w, flag->name + 3, "false");
    ws_path name = ws_path_format("%s", flag->name);
    for (char *dash; (dash = strchr(name.text, '-'));) *dash = '_';
    return wavesmith_set(w, name.text, flag->value ? text : "true");
}

static bool apply_flags(cli_call *call) {
    /* First, so that any other fault is reported by one rank alone. */
    wavesmith_status status = wavesmith_set(call->w, "split", cli_value(call, "split"));
    if (!status) status = wavesmith_set(call->w, "out", "out");
    if (!status && call->command->forbids_runs) status = wavesmith_set(call->w, "script_runs", "false");
    for (int k = 0; !status && call->command->flags[k].name; k++)
        if (call->command->flags[k].kind == CLI_SETTING && call->arguments[k].text)
            status = cli_apply_setting(call->w, &call->command->flags[k], call->arguments[k].text);
    if (cli_value(call, "no-pictures") &&
        (cli_value(call, "picture-format") || cli_value(call, "picture-size")))
        return cli_refuse(call, "--picture-format and --picture-size do not go with --no-pictures");
    const char *backends = cli_value(call, "backend");
    if (!status && cli_value(call, "device") && backends && !strstr(backends, "auto") &&
        !strstr(backends, "cuda"))
        return cli_refuse(call, "--device picks a GPU, which --backend %s does not use", backends);
    return cli_succeeded(call, status);
}

bool cli_load_script(cli_call *call) {
    for (int k = 1; k < call->word_count; k++) {
        char *name = call->words[k], *value = strchr(name, '=');
        if (!value || value == name)
            return cli_refuse(
                call,
                "'%s' is not name=value; after the script come its options, with no spaces around the =",
                name);
        *value++ = '\0';
        for (int earlier = 1; earlier < k; earlier++)
            if (strcmp(call->words[earlier], name) == 0)
                return cli_refuse(call, "%s is given twice; give it once", name);
        if (!cli_succeeded(call, wavesmith_set_option(call->w, name, value))) return false;
    }
    return cli_succeeded(call, wavesmith_load_file(call->w, call->words[0]));
}

bool cli_run_with_script(cli_call *call) {
    wavesmith_callbacks callbacks = cli_callbacks(cli_value(call, "quiet"));
    wavesmith_set_callbacks(call->w, &callbacks);
    running = call->w;
    catch_signals();
    bool ok = apply_flags(call) && (call->command->loads_script || cli_load_script(call)) &&
              call->command->run(call);
    running = NULL;
    cli_erase_progress();
    /* Such as out=results, which the script has just refused. */
    for (const cli_flag *flag = call->command->flags; !ok && flag->name; flag++)
        if (strstr(call->error.message, ws_path_format("has no option '%s'", flag->name).text))
            return ws_input_error(&call->error, WS_NOWHERE, "%s\nwavesmith %s: did you mean the flag --%s?",
                                  call->error.message, call->command->name, flag->name);
    return ok;
}
