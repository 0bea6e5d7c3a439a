/* Pictures of a run's arrays. Their number is bounded, however many shots and snapshots there are. */
#include "runtime/output/outputs.h"

enum { MOST_OF_A_KIND = 8, MOST_TIMES = 6, MOST_FRAMES = 200 };

static ws_path picture_path(const ws_outputs *outputs, const char *prefix, const ws_output_file *output,
                            const char *extension) {
    return ws_staging_path(&outputs->staging,
                           ws_path_format("%s%s.%s", prefix, output->stem, extension).text);
}

static ws_caption title_of(const ws_outputs *outputs, const char *kind, const ws_output_file *output,
                           int shot) {
    if (outputs->problem->shot_count == 1) return ws_caption_format("%s %.60s", kind, output->name);
    return ws_caption_format("%s %.60s, shot %d", kind, output->name, shot);
}

/* The middle shot is the likeliest to have receivers on both sides. */
static int shown_shot(const ws_outputs *outputs) { return (outputs->problem->shot_count - 1) / 2; }

static bool draw_gather(const ws_outputs *outputs, const ws_output_file *output, ws_error *error) {
    int shot = shown_shot(outputs);
    const ws_shot *survey = &outputs->problem->shots[shot];
    if (survey->receiver_count == 0) return true;
    const char *letters = outputs->problem->equations->dimensions == 1 ? "--x" : "xyz";
    ws_file_axis axes[] = {
        ws_receiver_axis(survey->receivers->at, sizeof(ws_point), (size_t)survey->receiver_count, letters),
        output->axes[2]};
    ws_auto_array traces = {0};
    return ws_output_read(outputs, output, shot, 0, &traces, error) &&
           ws_gather_save(
               picture_path(outputs, "gather_", output, ws_picture_formats[outputs->pictures.format]).text,
               outputs->pictures, &traces, axes, title_of(outputs, "Gather of", output, shot).text,
               ws_caption_with_unit(output->name, output->unit).text, 0, error);
}

/* Adds the panels of a final field, or of one snapshot. */
static bool add_field(const ws_outputs *outputs, const ws_output_file *output, int time, bool small,
                      ws_figure *figure, ws_error *error) {
    bool timed = output->kind == WS_RESULT_SNAPSHOT;
    int shot = shown_shot(outputs);
    ws_auto_array values = {0};
    if (!ws_output_read(outputs, output, shot, time, &values, error)) return false;
    ws_panel_request request = {.quantity = ws_caption_with_unit(output->name, output->unit),
                                .through = ws_slicing_point(outputs->problem, shot),
                                .small = small,
                                .drop_pages = true};
    if (timed)
        request.title = ws_caption_format("t = %s s", ws_caption_number(time * output->axes[1].spacing).text);
    figure->title = title_of(outputs, timed ? "Snapshots of" : "Final", output, shot);
    figure->style = WS_AS_FIELD;
    figure->options = outputs->pictures;
    ws_add_panels(figure, &values, output->axes + 1 + timed, request);
    return !figure->arena.failed || ws_out_of_memory(error);
}

/* Snapshots at even intervals up to the last. The one at time 0 is mostly empty, and shown only if there is
 * room. */
static bool draw_fields(const ws_outputs *outputs, const ws_output_file *output, ws_error *error) {
    bool timed = output->kind == WS_RESULT_SNAPSHOT;
    int times = timed ? (int)output->shape.shape[1] : 1, long_axes = 0;
    for (int k = 1 + timed; k < output->shape.rank; k++) long_axes += output->shape.shape[k] > 1;
    int shown = ws_min(times, long_axes == 3 ? WS_MOST_PANELS / 3 : MOST_TIMES);
    ws_auto_figure figure = {0};
    for (int k = 0; k < shown; k++) {
        int time = shown == times ? k : (int)((k + 1L) * (times - 1) / shown);
        if (!add_field(outputs, output, time, shown > 2, &figure, error)) return false;
    }
    return shown == 0 ||
           ws_figure_save(
               &figure, picture_path(outputs, "", output, ws_picture_formats[outputs->pictures.format]).text,
               error);
}

bool ws_draw_outputs(const ws_outputs *outputs, ws_error *error) {
    for (int k = 0; k < outputs->count; k++) {
        const ws_output_file *output = &outputs->list[k];
        if (k - outputs->first[output->kind] < MOST_OF_A_KIND &&
            !(output->kind == WS_RESULT_TRACES ? draw_gather : draw_fields)(outputs, output, error))
            return false;
    }
    return true;
}

typedef struct {
    const ws_outputs *outputs;
    const ws_output_file *output;
    int stride;
    double low, high;
} animation;

static bool make_frame(void *context, int frame, ws_figure *figure, ws_error *error) {
    const animation *movie = context;
    if (!add_field(movie->outputs, movie->output, frame * movie->stride, false, figure, error)) return false;
    for (int k = 0; k < figure->panel_count; k++) {
        figure->panels[k].low = movie->low;
        figure->panels[k].high = movie->high;
    }
    return true;
}

/* All frames share one scale. For waves it is a typical frame's, since the source would dominate. */
static bool choose_scale(animation *movie, int frames, ws_error *error) {
    enum { PROBES = 9 };
    double log_sum = 0;
    int waves = 0;
    for (int probe = 0; probe < PROBES; probe++) {
        ws_auto_figure figure = {0};
        int time = probe * (frames - 1) / (PROBES - 1) * movie->stride;
        if (!add_field(movie->outputs, movie->output, time, true, &figure, error)) return false;
        ws_share_limits(&figure, 0);
        const ws_panel *panels = figure.panels;
        movie->low = fmin(movie->low, panels->low);
        movie->high = fmax(movie->high, panels->high);
        if (!panels->rows || panels->high <= 0 || panels->low != -panels->high) continue;
        log_sum += log(panels->high);
        waves++;
    }
    if (waves) movie->high = fmax(exp(log_sum / waves), movie->high / 10);
    if (waves) movie->low = -movie->high;
    if (movie->low == movie->high) movie->high += 1;
    return true;
}

bool ws_animate_snapshots(const ws_outputs *outputs, ws_error *error) {
    for (int k = outputs->first[WS_RESULT_SNAPSHOT]; k < outputs->first[WS_RESULT_FINAL]; k++) {
        int times = (int)outputs->list[k].shape.shape[1];
        animation movie = {outputs, &outputs->list[k], (times - 1) / MOST_FRAMES + 1, INFINITY, -INFINITY};
        int frames = (times - 1) / movie.stride + 1;
        if (!choose_scale(&movie, frames, error) ||
            !ws_save_gif(picture_path(outputs, "", movie.output, "gif").text, frames, make_frame, &movie,
                         error))
            return false;
    }
    return true;
}
