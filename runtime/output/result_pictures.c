/* Pictures of a run's arrays. Their number is bounded, however many shots and snapshots there are. */
#include "runtime/output/outputs.h"
#include "runtime/plot/plot.h"

#include <math.h>

enum { MOST_OF_A_KIND = 8, MOST_PANELS = 6, MOST_FRAMES = 200 };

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
    ws_array traces = {0};
    bool ok = ws_output_read(outputs, output, shot, 0, &traces, error) &&
              ws_gather_save(picture_path(outputs, "gather_", output, "png").text, &traces, axes,
                             title_of(outputs, "Gather of", output, shot).text,
                             ws_caption_with_unit(output->name, output->unit).text, 0, error);
    ws_array_free(&traces);
    return ok;
}

/* The panels of a final field, or of one snapshot. Gives their number, or 0 on a fault. */
static int panels_of(const ws_outputs *outputs, const ws_output_file *output, int time, bool small,
                     ws_arena *arena, ws_panel *panels, ws_error *error) {
    bool timed = output->kind == WS_RESULT_SNAPSHOT;
    ws_array values = {0};
    ws_picture_view views[WS_MOST_VIEWS];
    if (!ws_output_read(outputs, output, shown_shot(outputs), time, &values, error)) return 0;
    ws_view_request request = {ws_slicing_point(outputs->problem, shown_shot(outputs)), small, true};
    int count = ws_views_of(&values, output->axes + 1 + timed, &request, arena, views);
    ws_array_free(&values);
    for (int k = 0; k < count; k++) {
        panels[k] = (ws_panel){.view = views[k],
                               .title = views[k].place,
                               .quantity = ws_caption_with_unit(output->name, output->unit)};
        if (timed)
            panels[k].title = ws_caption_format("t = %.30s s%s%.60s",
                                                ws_caption_number(time * output->axes[1].spacing).text,
                                                count > 1 ? ", " : "", views[k].place.text);
    }
    if (count > 1) ws_share_limits(panels, count, WS_AS_FIELD);
    return count ? count : ws_out_of_memory(error);
}

/* Snapshots at even intervals up to the last. The one at time 0 is mostly empty, and shown only if there is
 * room. */
static bool draw_fields(const ws_outputs *outputs, const ws_output_file *output, ws_error *error) {
    bool timed = output->kind == WS_RESULT_SNAPSHOT, ok = true;
    int times = timed ? (int)output->shape.shape[1] : 1, long_axes = 0;
    for (int k = 1 + timed; k < output->shape.rank; k++) long_axes += output->shape.shape[k] > 1;
    int shown = ws_min(times, long_axes == 3 ? MOST_PANELS / 2 : MOST_PANELS);
    ws_panel panels[MOST_PANELS * WS_MOST_VIEWS];
    ws_figure figure = {title_of(outputs, timed ? "Snapshots of" : "Final", output, shown_shot(outputs)),
                        WS_AS_FIELD, panels, 0, long_axes == 3 ? WS_MOST_VIEWS : 0};
    ws_arena arena = {0};
    for (int k = 0; ok && k < shown; k++) {
        int time = shown == times ? k : (int)((k + 1L) * (times - 1) / shown);
        int count = panels_of(outputs, output, time, shown > 2, &arena, panels + figure.panel_count, error);
        figure.panel_count += count;
        ok = count > 0;
    }
    ok = ok && (shown == 0 || ws_figure_save(&figure, picture_path(outputs, "", output, "png").text, error));
    ws_arena_free(&arena);
    return ok;
}

bool ws_draw_outputs(const ws_outputs *outputs, ws_error *error) {
    for (int k = 0; k < outputs->first[WS_OUTPUT_KINDS]; k++) {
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

static bool paint_frame(void *context, int frame, ws_canvas *canvas, ws_error *error) {
    const animation *movie = context;
    ws_panel panels[WS_MOST_VIEWS];
    ws_arena arena = {0};
    int count = panels_of(movie->outputs, movie->output, frame * movie->stride, false, &arena, panels, error);
    for (int k = 0; k < count; k++) {
        panels[k].low = movie->low;
        panels[k].high = movie->high;
    }
    ws_figure figure = {title_of(movie->outputs, "Snapshots of", movie->output, shown_shot(movie->outputs)),
                        WS_AS_FIELD, panels, count, count};
    bool ok = count > 0 && ws_figure_draw(&figure, canvas, error);
    ws_arena_free(&arena);
    return ok;
}

/* All frames share one scale. For waves it is a typical frame's, since the source would dominate.
 */
static bool choose_scale(animation *movie, int frames, ws_error *error) {
    enum { PROBES = 9 };
    double log_sum = 0;
    int waves = 0;
    movie->low = INFINITY;
    movie->high = -INFINITY;
    for (int probe = 0; probe < PROBES; probe++) {
        ws_panel panels[WS_MOST_VIEWS];
        ws_arena arena = {0};
        int count =
            panels_of(movie->outputs, movie->output, probe * (frames - 1) / (PROBES - 1) * movie->stride,
                      true, &arena, panels, error);
        if (count) ws_share_limits(panels, count, WS_AS_FIELD);
        ws_arena_free(&arena);
        if (!count) return false;
        movie->low = fmin(movie->low, panels->low);
        movie->high = fmax(movie->high, panels->high);
        if (!panels->view.rows || panels->high <= 0 || panels->low != -panels->high) continue;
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
        animation movie = {outputs, &outputs->list[k], (times - 1) / MOST_FRAMES + 1, 0, 0};
        int frames = (times - 1) / movie.stride + 1;
        if (!choose_scale(&movie, frames, error) ||
            !ws_save_gif(picture_path(outputs, "", movie.output, "gif").text, frames, paint_frame, &movie,
                         error))
            return false;
    }
    return true;
}
