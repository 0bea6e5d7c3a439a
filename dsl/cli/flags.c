/* Sorts a command's flags from its words. */
#include "dsl/cli/cli.h"
#include "runtime/system/text/spelling.h"
#include "runtime/system/text/words.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *wanted;
    int fewest, most;
    double above, below;
    bool whole;
    const char *unit; /* that a number may end in */
} rules[] = {
    [CLI_NUMBER] = {"a number", 1, 1, -INFINITY, INFINITY, false, ""},
    [CLI_PAIR] = {"two numbers separated by a comma", 2, 2, -INFINITY, INFINITY, false, ""},
    [CLI_NUMBERS] = {"numbers separated by commas", 1, WAVESMITH_MAX_RANK, -INFINITY, INFINITY, false, ""},
    [CLI_SIZES] = {"whole numbers from 1, separated by commas", 1, WAVESMITH_MAX_RANK, 0, 1e15, true, ""},
    [CLI_INDEX] = {"a whole number from 0", 1, 1, -1, 1e15, true, ""},
    [CLI_REFINEMENT] = {"a whole number from 1 to 8", 1, 1, 0, 9, true, ""},
    [CLI_SECONDS] = {"a positive number of seconds", 1, 1, 0, INFINITY, false, ""},
    [CLI_HERTZ] = {"a positive number of Hz", 1, 1, 0, INFINITY, false, "Hz"},
    [CLI_SHARE] = {"an error between 0 and 100%, such as 1% or 0.01", 1, 1, 0, 1, false, "%"}};

static bool read_numbers(cli_kind kind, cli_argument *given) {
    const char *unit = rules[kind].unit;
    given->count = 0;
    for (const char *rest = given->text; rest;) {
        ws_str word = {rest, strcspn(rest, ",x:")};
        rest = rest[word.length] ? rest + word.length + 1 : NULL;
        bool has_unit =
            word.length > strlen(unit) && strcmp(word.start + word.length - strlen(unit), unit) == 0;
        if (has_unit) word.length -= strlen(unit);
        double number;
        if (given->count == rules[kind].most || !ws_parse_number(ws_str_trim(word), '.', &number))
            return false;
        if (has_unit && *unit == '%') number *= 0.01;
        if (!(number > rules[kind].above && number < rules[kind].below)) return false;
        if (rules[kind].whole && number != floor(number)) return false;
        given->numbers[given->count++] = number;
    }
    return given->count >= rules[kind].fewest;
}

/* The row after the last flag is empty, and stands for those that the command does not have. */
const cli_argument *cli_argument_of(const cli_call *call, const char *flag) {
    const cli_flag *row = call->command->flags;
    while (row->name && strcmp(row->name, flag) != 0) row++;
    return &call->arguments[row - call->command->flags];
}

const char *cli_value(const cli_call *call, const char *flag) { return cli_argument_of(call, flag)->text; }

double cli_number(const cli_call *call, const char *flag, double fallback) {
    return cli_value(call, flag) ? cli_argument_of(call, flag)->numbers[0] : fallback;
}

bool cli_asks_for_help(const char *word) { return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0; }

/* Takes --name, --name=value or --name value, and leaves `rest` at the last word used. */
static bool take_flag(cli_call *call, char ***rest) {
    char *name = **rest + strspn(**rest, "-"), *value = strchr(name, '='), *next = (*rest)[1];
    if (value) *value++ = '\0';
    ws_spelling spelling = {.word = name};
    for (int k = 0; call->command->flags[k].name; k++) {
        const cli_flag *flag = &call->command->flags[k];
        ws_spelling_offer(&spelling, flag->name);
        if (strcmp(name, flag->name) != 0) continue;
        bool takes_next = flag->value && !value;
        if (takes_next && (!next || strncmp(next, "--", 2) == 0))
            return cli_refuse(call, "--%s needs a value: --%s %s", name, name, flag->value);
        if (!flag->value && value) return cli_refuse(call, "--%s takes no value", name);
        call->arguments[k].text = takes_next ? next : value ? value : "";
        *rest += takes_next;
        return flag->kind < CLI_NUMBER || read_numbers(flag->kind, &call->arguments[k]) ||
               cli_refuse(call, "--%s takes %s, not '%s'", name, rules[flag->kind].wanted,
                          call->arguments[k].text);
    }
    if (spelling.nearest)
        return cli_refuse(call, "there is no flag --%s; did you mean --%s?", name, spelling.nearest);
    return cli_refuse(call, "there is no flag --%s; see wavesmith %s --help%s", name, call->command->name,
                      call->command->takes_script ? ". A script's options are name=value, with no dashes"
                                                  : "");
}

bool cli_parse(cli_call *call, char **rest) {
    const cli_command *command = call->command;
    call->words = rest;
    for (bool flags_end = false; *rest && !call->wants_help; rest++) {
        if (flags_end || (*rest)[0] != '-' || !(*rest)[1])
            call->words[call->word_count++] = *rest;
        else if (strcmp(*rest, "--") == 0)
            flags_end = true;
        else if (cli_asks_for_help(*rest))
            call->wants_help = true;
        else if (!take_flag(call, &rest))
            return false;
    }
    bool too_many = !command->takes_script && call->word_count > command->most_words;
    return call->wants_help ||
           (!too_many &&
            call->word_count >= (command->takes_script ? !command->may_lack_script : command->least_words)) ||
           cli_refuse(call, "too %s arguments. Usage: wavesmith %s %s", too_many ? "many" : "few",
                      command->name, command->usage);
}
