/* The plot of ops left over time, on a logarithmic scale. */
#include "report/facts.h"

#include <math.h>

enum { LEFT = 56, RIGHT = 700, TOP = 12, BOTTOM = 190 };

static long height_of(double ops, double most) {
    return BOTTOM - lround((BOTTOM - TOP) * log(MAX(ops, 1)) / log(most));
}

static long place_of(double seconds, double in_all) {
    return LEFT + lround((RIGHT - LEFT) * MIN(seconds / in_all, 1));
}

static void append_axes(GString *page, double most, double seconds) {
    for (int64_t ops = 1; (double)ops <= most; ops *= most > 64 ? 10 : 2)
        g_string_append_printf(page,
                               "<path d=\"M%d %ldH%d\" stroke=\"#d1d9e0\"/>"
                               "<text x=\"%d\" y=\"%ld\" text-anchor=\"end\">%jd</text>\n",
                               LEFT, height_of((double)ops, most), RIGHT, LEFT - 8,
                               height_of((double)ops, most) + 4, (intmax_t)ops);
    double step = pow(10, floor(log10(seconds)));
    step = seconds < 3 * step && step > 1 ? step / 2 : step;
    for (int tick = 0; tick * step <= seconds; tick++)
        g_string_append_printf(page, "<text x=\"%ld\" y=\"%d\" text-anchor=\"middle\">%.0f s</text>\n",
                               place_of(tick * step, seconds), BOTTOM + 22, tick * step);
}

void gnaw_page_history(GString *page, const json_t *history, double seconds) {
    double most = 2;
    size_t index;
    json_t *step;
    json_array_foreach (history, index, step)
        most = MAX(most, (double)gnaw_json_int_at(step, 1));
    seconds = MAX(seconds, 1);
    g_string_append(page, "<svg viewBox=\"0 0 730 220\" width=\"730\" font-size=\"12\" fill=\"#59636e\" "
                          "role=\"img\" aria-label=\"Ops left over time\">\n");
    append_axes(page, most, seconds);
    g_string_append_printf(page,
                           "<path id=\"ops-left\" fill=\"none\" stroke=\"#0969da\" stroke-width=\"2\" "
                           "d=\"M%d %ld",
                           LEFT, height_of((double)gnaw_json_int_at(json_array_get(history, 0), 1), most));
    json_array_foreach (history, index, step)
        g_string_append_printf(page, "H%ldV%ld",
                               place_of(json_number_value(json_array_get(step, 0)), seconds),
                               height_of((double)gnaw_json_int_at(step, 1), most));
    g_string_append_printf(page, "H%d\"/>\n</svg>\n", RIGHT);
}
