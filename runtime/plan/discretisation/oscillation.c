/* Terms without derivatives can make a medium oscillate by itself, as a plasma does. A step that is stable
 * for the waves need not be accurate for that. */
#include "runtime/plan/discretisation/discretisation.h"

#include <math.h>

/* In radians over the whole run, of a step that is chosen; and as a share of the frequency, of one that is
 * given. */
static const double PHASE_ERROR = 0.01, WORTH_A_WARNING = 0.01;

/* Angular. Sources drive the medium only within their band, if that is known. */
static double driven_frequency(const ws_discretisation *d) {
    const ws_problem *problem = d->compilation->problem;
    double top = ws_only_sources_drive(d->compilation) ? 0 : INFINITY;
    for (const ws_shot *shot = problem->shots; shot < problem->shots + problem->shot_count; shot++)
        for (int k = 0; k < shot->source_count; k++) {
            double dominant = shot->sources[k].wavelet.frequency;
            top = fmax(top, dominant > 0 ? 2 * M_PI * 2.5 * dominant : INFINITY);
        }
    return fmin(d->limits.oscillation, top);
}

double ws_resolve_oscillation(const ws_discretisation *d, double dt, const ws_observer *observer) {
    const ws_problem *problem = d->compilation->problem;
    const ws_time *time = &problem->time;
    double frequency = d->limits.oscillation > 0 ? driven_frequency(d) : 0,
           hertz = d->limits.oscillation / (2 * M_PI);
    if (!(frequency > 0)) return dt;
    /* At x radians a step, the frequency is off by a share of about x^power / divisor. */
    bool is_runge_kutta = problem->equations->method == WS_RK4;
    double power = is_runge_kutta ? 4 : 2, divisor = is_runge_kutta ? 120 : 8;
    if (time->dt > 0) {
        double most = pow(divisor * WORTH_A_WARNING, 1 / power) / frequency;
        if (observer && time->dt > most)
            ws_warn(observer, time->place,
                    "terms without derivatives make the medium oscillate at %.3g Hz, which a step of %g s "
                    "gets wrong by "
                    "about 1%% or more; use one below %.2g s, or leave dt out to have one chosen",
                    hertz, time->dt, most);
        return dt;
    }
    double most = (time->by_steps ? pow(divisor * PHASE_ERROR / ws_max(time->steps, 1), 1 / (power + 1))
                                  : pow(divisor * PHASE_ERROR / (frequency * time->duration), 1 / power)) /
                  frequency;
    if (observer && most < dt)
        ws_note(observer,
                "terms without derivatives make the medium oscillate at %.3g Hz, so the step is %.3g times "
                "shorter than "
                "stability needs; give dt to choose another",
                hertz, dt / most);
    return fmin(dt, most);
}
