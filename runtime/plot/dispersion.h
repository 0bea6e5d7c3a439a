/* The phase speed of surface waves against frequency, from one gather, by the phase-shift method. */
#ifndef WS_DISPERSION_H
#define WS_DISPERSION_H

#include "runtime/io/dataset.h"

/* A limit of 0 is chosen from the data. */
typedef struct {
    double frequencies[2], speeds[2];
} ws_dispersion_options;

typedef struct {
    ws_array fk, image; /* (wavenumbers, frequencies) and (frequencies, speeds), from 0 to 1 */
    ws_file_axis fk_axes[2], image_axes[2];
    /* The picked curve. Coherence is 1 where all traces agree on the speed. */
    double *frequency, *speed, *coherence;
    size_t picks;
} ws_dispersion;

/* The gather is (receivers, samples) with a sample interval, and with either geometry or a spacing of its
 * receivers. Free the result either way. */
bool ws_dispersion_analyse(const ws_dataset *gather, const ws_dispersion_options *options,
                           ws_dispersion *result, ws_error *error);
void ws_dispersion_free(ws_dispersion *result);

/* Both images, with the curve on them, as a PNG; and the curve as CSV. */
bool ws_dispersion_draw(const ws_dispersion *result, const char *title, const char *path, ws_error *error);
bool ws_dispersion_write(const ws_dispersion *result, const char *path, ws_error *error);

#endif
