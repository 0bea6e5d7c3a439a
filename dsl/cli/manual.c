/* The manual page, from the command tables. */
#include "dsl/cli/cli.h"

#include <stdio.h>

extern const char cli_manual_ending[];

/* As plain text in roff, where a backslash escapes and a point or a quote at the start of a line commands. */
static void print_text(const char *text) {
    for (const char *c = text; *c; c++) {
        if ((c == text || c[-1] == '\n') && (*c == '.' || *c == '\'')) fputs("\\&", stdout);
        if (*c == '\\' || *c == '-') putchar('\\');
        putchar(*c == '\\' ? 'e' : *c);
    }
}

static void print_command(const cli_command *command) {
    printf(".SS %s\n.B wavesmith %s\n", command->name, command->name);
    print_text(command->usage);
    fputs(*command->usage ? "\n.PP\n" : ".PP\n", stdout);
    print_text(command->summary);
    fputs(".\n", stdout);
    if (command->details) {
        print_text(command->details);
        putchar('\n');
    }
    for (const cli_flag *flag = command->flags; flag->name; flag++) {
        fputs(".TP\n\\fB\\-\\-", stdout);
        print_text(flag->name);
        fputs(flag->value ? "\\fR \\fI" : "", stdout);
        print_text(flag->value ? flag->value : "");
        fputs("\\fR\n", stdout);
        print_text(flag->help);
        putchar('\n');
    }
}

int cli_print_manual(const cli_command *const *commands, int count) {
    printf(".TH WAVESMITH 1 \"\" \"Wavesmith %s\" \"User Commands\"\n.nh\n.ad l\n"
           ".SH NAME\nwavesmith \\- simulate waves from equations written in Lua\n"
           ".SH SYNOPSIS\n.B wavesmith\n.IR COMMAND \" ...\"\n.SH COMMANDS\n",
           wavesmith_version());
    for (int k = 0; k < count; k++) print_command(commands[k]);
    return cli_print(cli_manual_ending);
}
