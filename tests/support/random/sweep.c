/* Compares back ends on many seeds. It needs no test library, so it also runs on a bare machine with a GPU.
 */
#include "tests/support/agreement.h"
#include "tests/support/derivatives.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int count, char **words) {
    if (count < 4 || count > 5 || (count == 5 && strcmp(words[4], "shim") != 0)) {
        fputs("Usage, from the project's root: random_sweep FIRST_SEED COUNT tcc,cpu,cuda [shim]\n", stderr);
        return 2;
    }
    if (count == 5 && !use_gpu_shim()) {
        fputs("The shim is not built\n", stderr);
        return 2;
    }
    int first = (int)strtol(words[1], NULL, 10), cases = (int)strtol(words[2], NULL, 10), failed = 0;
    char *list = getenv("RANDOM_OPTIONS");
    const char *options[17] = {list ? strtok(list, " =") : NULL};
    for (int k = 0; k < 15 && options[k]; k++) options[k + 1] = strtok(NULL, " =");
    for (int seed = first; seed < first + cases; seed++) {
        ws_text faults = {0};
        fprintf(stderr, "%d\r", seed); /* names the seed if it crashes */
        if (number_from_environment("RANDOM_GRADIENTS", 0))
            compare_gradients(seed, options, words[3], &faults);
        else
            compare_backends(seed, options, words[3], number_from_environment("RANDOM_SCHEDULES", 2),
                             &faults);
        fputs(ws_text_string(&faults), stdout);
        fflush(stdout);
        failed += faults.length > 0;
        ws_text_free(&faults);
    }
    printf("%d of %d seeds failed\n", failed, cases);
    return failed > 0;
}
