#include "dsl/cli/misfit.h"

static int act(const cli_call *call, wavesmith *w) { return cli_run_with_misfit(call, w, wavesmith_migrate); }
static int migrate(const cli_call *call) { return cli_with_handle(call, act); }

const cli_command cli_migrate = {
    .name = "migrate",
    .usage = "SCRIPT --observed DIR [name=value ...] [FLAGS]",
    .summary = "Image what the model leaves unexplained, by reverse-time migration",
    .details = "Writes image_MATERIAL.npy. With iterations, the image is the change of the model whose Born\n"
               "data fit best.",
    .least_words = 1,
    .most_words = -1,
    .flags = {CLI_MISFIT_FLAGS,
              {"by", "NAMES", "the materials to image, such as vp,rho (default: all)", "by", NULL},
              {"iterations", "N", "of least-squares migration (default: none)", "iterations", NULL},
              {"scattered", NULL, "the data have had the model's own waves taken out", "scattered", "true"},
              {"resume", NULL, "go on from the last iteration", "resume", "true"}},
    .run = migrate,
};
