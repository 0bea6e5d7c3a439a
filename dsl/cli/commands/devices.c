#include "dsl/cli/cli.h"

static int print_devices(const cli_call *call, wavesmith *w) {
    (void)call;
    const char *description;
    int status = wavesmith_describe_devices(w, &description);
    return status ? status : cli_print(description);
}

const cli_command cli_devices = {
    .name = "devices",
    .usage = "",
    .summary = "Describe the processor and each GPU",
    .with_handle = print_devices,
};
