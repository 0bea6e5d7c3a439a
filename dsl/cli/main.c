/* Finds the command, and writes --help from its table. */
#include "dsl/cli/cli.h"
#include "runtime/system/text/spelling.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const cli_command *const commands[] = {&cli_run,     &cli_check,    &cli_compare, &cli_tune,
                                              &cli_emit,    &cli_gradient, &cli_migrate, &cli_invert,
                                              &cli_convert, &cli_plot,     &cli_devices};
enum { COMMAND_COUNT = sizeof commands / sizeof *commands };

int cli_refuse(const cli_call *call, const char *format, ...) {
    fprintf(stderr, "wavesmith %s: ", call->command->name);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc('\n', stderr);
    return WAVESMITH_BAD_INPUT;
}

int cli_print(const char *text) {
    if (fputs(text, stdout) >= 0 && fflush(stdout) == 0) return WAVESMITH_OK;
    fprintf(stderr, "wavesmith: cannot write to standard output: %s\n", strerror(errno));
    return WAVESMITH_FAILED;
}

static void print_overview(FILE *stream) {
    fputs("Wavesmith simulates waves from equations written in Lua.\n\n"
          "Usage: wavesmith COMMAND ...\n\n",
          stream);
    for (int k = 0; k < COMMAND_COUNT; k++)
        fprintf(stream, "  %-10s%s\n", commands[k]->name, commands[k]->summary);
    fputs("\n'wavesmith COMMAND --help' explains one, and 'wavesmith --version' gives the version.\n"
          "'wavesmith --manual' prints the man page, and 'wavesmith --completion' the script for bash.\n"
          "Exit status: 0 done; 2 a fault in the command, the script or an input; 1 the run failed.\n",
          stream);
}

static int print_help(const cli_command *command) {
    printf("Usage: wavesmith %s%s%s\n\n%s.\n", command->name, *command->usage ? " " : "", command->usage,
           command->summary);
    if (command->details) printf("%s\n", command->details);
    if (command->flags[0].name) putchar('\n');
    for (const cli_flag *flag = command->flags; flag->name; flag++) {
        int width = printf("  --%s %s", flag->name, flag->value ? flag->value : "");
        printf("%*s%s\n", width < 24 ? 24 - width : 2, "", flag->help);
    }
    return cli_print("");
}

static int dispatch(const cli_command *command, char **rest) {
    cli_call call;
    ws_error error;
    if (!cli_parse(command, rest, &call, &error)) return cli_refuse(&call, "%s", error.message);
    if (call.wants_help) return print_help(command);
    return command->run ? command->run(&call) : cli_with_handle(&call);
}

int main(int count, char **words) {
    if (count < 2) {
        print_overview(stderr);
        return WAVESMITH_BAD_INPUT;
    }
    bool help = cli_asks_for_help(words[1]) || strcmp(words[1], "help") == 0;
    bool stands_alone = strcmp(words[1], "--version") == 0 || strcmp(words[1], "--manual") == 0 ||
                        strcmp(words[1], "--completion") == 0;
    if ((help && count > 3) || (stands_alone && count > 2)) {
        fprintf(stderr, "wavesmith: %s takes nothing after it\n", words[help ? 2 : 1]);
        return WAVESMITH_BAD_INPUT;
    }
    if (strcmp(words[1], "--version") == 0) {
        printf("wavesmith %s\n", wavesmith_version());
        return cli_print("");
    }
    if (strcmp(words[1], "--manual") == 0) return cli_print_manual(commands, COMMAND_COUNT);
    if (strcmp(words[1], "--completion") == 0) return cli_print_completion(commands, COMMAND_COUNT);
    if (help && count == 2) {
        print_overview(stdout);
        return cli_print("");
    }
    ws_spelling spelling = {.word = words[help ? 2 : 1]};
    for (int k = 0; k < COMMAND_COUNT; k++) {
        if (strcmp(spelling.word, commands[k]->name) == 0)
            return help ? print_help(commands[k]) : dispatch(commands[k], words + 2);
        ws_spelling_offer(&spelling, commands[k]->name);
    }
    fprintf(stderr, "wavesmith: there is no command '%s'%s\n", spelling.word,
            strstr(spelling.word, ".lua") ? "; put run before the script"
            : spelling.nearest            ? ws_spelling_suggestion(&spelling).text
                                          : "; see wavesmith --help");
    return WAVESMITH_BAD_INPUT;
}
