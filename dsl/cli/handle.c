/* What the commands that take a script share: settings, options, messages and signals. */
#include "dsl/cli/cli.h"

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

static void on_note(void *progress, const char *message) {
    cli_progress_erase(progress);
    fprintf(stderr, "%s\n", message);
}

static void on_warning(void *progress, const char *message) {
    cli_progress_erase(progress);
    fprintf(stderr, "warning: %s\n", message);
}

static bool on_progress(void *progress, double done, double total) {
    cli_progress_show(progress, done, total);
    return true;
}

static bool may_use_gpu(const cli_call *call) {
    const char *backends = cli_value(call, "backend");
    return !backends || strstr(backends, "auto") || strstr(backends, "cuda");
}

static int apply_flags(const cli_call *call, wavesmith *w) {
    /* First, so that any other fault is reported by one rank alone. */
    int status = wavesmith_set(w, "split", cli_value(call, "split"));
    if (!status) status = wavesmith_set(w, "out", "out");
    if (!status && call->command->forbids_runs) status = wavesmith_set(w, "script_runs", "false");
    for (int k = 0; !status && call->command->flags[k].name; k++) {
        const cli_flag *flag = &call->command->flags[k];
        if (flag->setting && call->values[k])
            status = wavesmith_set(w, flag->setting, flag->value ? call->values[k] : flag->switched);
    }
    if (!status && cli_value(call, "device") && !may_use_gpu(call))
        return cli_refuse(call, "--device picks a GPU, which --backend %s does not use",
                          cli_value(call, "backend"));
    return status;
}

static int load_script(const cli_call *call, wavesmith *w) {
    for (int k = 1; k < call->word_count; k++) {
        char *name = call->words[k], *value = strchr(name, '=');
        if (!value || value == name)
            return cli_refuse(call,
                              "'%s' is not name=value; after the script come its options, with no spaces "
                              "around the =",
                              name);
        *value++ = '\0';
        for (int earlier = 1; earlier < k; earlier++)
            if (strcmp(call->words[earlier], name) == 0)
                return cli_refuse(call, "%s is given twice; give it once", name);
        int status = wavesmith_set_option(w, name, value);
        if (status) return status;
    }
    return wavesmith_load_file(w, call->words[0]);
}

/* Such as out=results, which the script has just refused. */
static void point_to_flags(const cli_call *call, const char *message) {
    for (const cli_flag *flag = call->command->flags; flag->name; flag++) {
        char complaint[64];
        snprintf(complaint, sizeof complaint, "has no option '%s'", flag->name);
        if (strstr(message, complaint)) cli_refuse(call, "did you mean the flag --%s?", flag->name);
    }
}

int cli_with_handle(const cli_call *call) {
    wavesmith *w = wavesmith_create();
    if (!w) {
        fputs("wavesmith: out of memory\n", stderr);
        return WAVESMITH_FAILED;
    }
    cli_progress progress = {0};
    bool quiet = cli_value(call, "quiet");
    wavesmith_set_callbacks(w, &(wavesmith_callbacks){.note = quiet ? NULL : on_note,
                                                      .warning = on_warning,
                                                      .progress = quiet ? NULL : on_progress,
                                                      .context = &progress});
    running = w;
    catch_signals();
    int status = apply_flags(call, w);
    if (!status && call->word_count > 0 && !call->command->loads_script) status = load_script(call, w);
    if (!status) status = call->command->with_handle(call, w);
    cli_progress_erase(&progress);
    if (status && *wavesmith_message(w) && wavesmith_mpi_rank(w) == 0) {
        fprintf(stderr, "%s\n", wavesmith_message(w));
        point_to_flags(call, wavesmith_message(w));
    }
    running = NULL;
    wavesmith_destroy(w);
    return status;
}
