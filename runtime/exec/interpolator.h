/* Interpolation in time between the frames of a tape. It reads more frames before a step than after it, since
 * a run has to go on until it has the later ones. */
#ifndef WS_INTERPOLATOR_H
#define WS_INTERPOLATOR_H

enum { WS_EARLIER_FRAMES = 26, WS_LATER_FRAMES = 10, WS_FRAMES_READ = WS_EARLIER_FRAMES + WS_LATER_FRAMES };

/* A frame's weights in the WS_FRAMES_READ * every + 1 steps around it, from WS_LATER_FRAMES * every steps
 * before it on. The caller frees them; NULL if memory ran out. */
double *ws_interpolator(int every);

#endif
