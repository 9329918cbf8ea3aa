/* A per-cell closure: Burgers' equation on 32 cells, where a network corrects each flux.
 * The reference is the same scheme on 512 cells. */
#include <stdio.h>

#include "burgers.h"

enum { FINE = 512, COARSE = 32, RATIO = FINE / COARSE, STEPS = 2000 };
static const double LENGTH = 6.283185307179586, VISCOSITY = 0.02, DT = 0.001;

static void advance(double *u, int cells, int has_closure)
{
    double flux[FINE], dx = LENGTH / cells;
    for (int step = 0; step < STEPS; step++) {
        for (int i = 0; i < cells; i++) {
            double stencil[BURGERS_X_SIZE], correction = 0;
            for (int k = 0; k < 4; k++) stencil[k] = u[(i + k - 1 + cells) % cells];
            if (has_closure) burgers_infer(stencil, &correction);
            double sum = stencil[1] + stencil[2], slope = (stencil[2] - stencil[1]) / dx;
            flux[i] = sum * sum / 8 - VISCOSITY * slope + correction;
        }
        for (int i = 0; i < cells; i++) u[i] -= DT / dx * (flux[i] - flux[(i + cells - 1) % cells]);
    }
}

static double mean_of(const double *fine, int cell)
{
    double sum = 0;
    for (int i = 0; i < RATIO; i++) sum += fine[cell * RATIO + i];
    return sum / RATIO;
}

static double error_of(const double *coarse, const double *fine)
{
    double sum = 0;
    for (int i = 0; i < COARSE; i++) sum += pow(coarse[i] - mean_of(fine, i), 2);
    return sqrt(sum / COARSE);
}

int main(void)
{
    double fine[FINE], plain[COARSE], closed[COARSE];
    for (int i = 0; i < FINE; i++) {
        double x = (i + 0.5) * LENGTH / FINE;
        fine[i] = 0.2 + 0.8 * sin(x) + 0.3 * cos(2 * x);
    }
    for (int i = 0; i < COARSE; i++) plain[i] = closed[i] = mean_of(fine, i);
    advance(fine, FINE, 0);
    advance(plain, COARSE, 0);
    advance(closed, COARSE, 1);

    double with = error_of(closed, fine), without = error_of(plain, fine);
    printf("burgers: error %.4f with the closure, %.4f without\n", with, without);
    return !(with < without / 5);
}
