/* Finds the command, and writes --help from its table. */
#include "dsl/cli/cli.h"
#include "runtime/system/text/spelling.h"

#include <malloc.h>
#include <stdio.h>
#include <string.h>

extern const char cli_completion_script[];

static const cli_command *const commands[] = {&cli_run,     &cli_check,    &cli_compare, &cli_tune,
                                              &cli_emit,    &cli_gradient, &cli_migrate, &cli_invert,
                                              &cli_convert, &cli_plot,     &cli_devices, NULL};

static void print_overview(FILE *stream) {
    fputs("Wavesmith simulates waves from equations written in Lua.\n\n"
          "Usage: wavesmith COMMAND ...\n\n",
          stream);
    for (int k = 0; commands[k]; k++) fprintf(stream, "  %-10s%s\n", commands[k]->name, commands[k]->summary);
    fputs("\n'wavesmith COMMAND --help' explains one, and 'wavesmith --version' gives the version.\n"
          "'wavesmith --manual' prints the man page, and 'wavesmith --completion' the script for bash.\n"
          "Exit status: 0 done; 2 a fault in the command, the script or an input; 1 the run failed.\n",
          stream);
}

/* The completion script reads this layout. */
static bool print_help(cli_call *call) {
    const cli_command *command = call->command;
    printf("Usage: wavesmith %s%s%s\n\n%s.\n", command->name, *command->usage ? " " : "", command->usage,
           command->summary);
    if (command->details) printf("%s\n", command->details);
    if (command->flags[0].name) putchar('\n');
    for (const cli_flag *flag = command->flags; flag->name; flag++) {
        int width = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", width < 24 ? 24 - width : 2, "", flag->help);
    }
    return cli_print(call, "");
}

static bool find_command(cli_call *call, const char *name) {
    ws_spelling spelling = {.word = name};
    for (int k = 0; (call->command = commands[k]); k++) {
        if (strcmp(name, commands[k]->name) == 0) return true;
        ws_spelling_offer(&spelling, commands[k]->name);
    }
    return ws_input_error(&call->error, WS_NOWHERE, "wavesmith: there is no command '%s'%s", name,
                          strstr(name, ".lua") ? "; put run before the script"
                          : spelling.nearest   ? ws_spelling_suggestion(&spelling).text
                                               : "; see wavesmith --help");
}

static bool dispatch(cli_call *call, int count, char **words) {
    bool help = cli_asks_for_help(words[1]) || strcmp(words[1], "help") == 0;
    bool version = strcmp(words[1], "--version") == 0, manual = strcmp(words[1], "--manual") == 0,
         completion = strcmp(words[1], "--completion") == 0;
    if ((help || version || manual || completion) && count > 2 + help)
        return ws_input_error(&call->error, WS_NOWHERE, "wavesmith: %s takes nothing after it",
                              words[1 + help]);
    if (version) return cli_print(call, ws_path_format("wavesmith %s\n", wavesmith_version()).text);
    if (manual) return cli_print_manual(call, commands);
    if (completion) return cli_print(call, cli_completion_script);
    if (help && count == 2) print_overview(stdout);
    if (help) return count == 2 ? cli_print(call, "") : find_command(call, words[2]) && print_help(call);
    if (!find_command(call, words[1]) || !cli_parse(call, words + 2)) return false;
    if (call->wants_help) return print_help(call);
    return call->command->takes_script ? cli_run_with_script(call) : call->command->run(call);
}

int main(int count, char **words) {
    if (count < 2) {
        print_overview(stderr);
        return WAVESMITH_BAD_INPUT;
    }
    /* Each shot's gathers are freed and needed again, and new pages cost more than the work on them. */
    mallopt(M_MMAP_THRESHOLD, 16 << 20);
    mallopt(M_TRIM_THRESHOLD, 64 << 20);
    cli_call call = {.w = wavesmith_create()};
    bool ok = call.w ? dispatch(&call, count, words) : ws_out_of_memory(&call.error);
    if (!ok && (!call.w || wavesmith_mpi_rank(call.w) == 0)) fprintf(stderr, "%s\n", call.error.message);
    wavesmith_destroy(call.w);
    return ok ? WAVESMITH_OK : (int)call.error.status;
}
