/* A whole-field first guess: a network starts Gauss-Seidel on Poisson's equation. It loads a
 * weight file and takes a workspace. The reference is the field from which the source was made. */
#include <stdio.h>

#include "poisson.h"

enum { N = 64, MOST_SWEEPS = 20000 };
static const double PI = 3.141592653589793, H = 1.0 / (N + 1), TOLERANCE = 2e-3;

static double exact[N * N], source[N * N];

static double around(const double *u, int i)
{
    int y = i / N, x = i % N;
    return (y > 0 ? u[i - N] : 0) + (y < N - 1 ? u[i + N] : 0) + (x > 0 ? u[i - 1] : 0) +
           (x < N - 1 ? u[i + 1] : 0);
}

static double error_of(const double *u)
{
    double errors = 0, squares = 0;
    for (int i = 0; i < N * N; i++) {
        errors += (u[i] - exact[i]) * (u[i] - exact[i]);
        squares += exact[i] * exact[i];
    }
    return sqrt(errors / squares);
}

static int sweeps_from(double *u)
{
    int sweeps = 0;
    for (; sweeps < MOST_SWEEPS && !(error_of(u) < TOLERANCE); sweeps++)
        for (int i = 0; i < N * N; i++) u[i] = (around(u, i) + H * H * source[i]) / 4;
    return sweeps;
}

int main(void)
{
    static double guess[POISSON_Y_SIZE], zeros[N * N], work[POISSON_WORK_SIZE];
    int status = poisson_init("poisson.weights");
    if (status != POISSON_OK) return printf("poisson_init returned %d\n", status), 1;

    for (int i = 0; i < N * N; i++) {
        double y = (i / N + 1) * H, x = (i % N + 1) * H;
        exact[i] = sin(PI * x) * sin(PI * y) + 0.3 * sin(3 * PI * x) * sin(2 * PI * y);
    }
    for (int i = 0; i < N * N; i++) source[i] = (4 * exact[i] - around(exact, i)) / (H * H);

    poisson_infer(source, guess, work);
    int warm = sweeps_from(guess), cold = sweeps_from(zeros);
    printf("poisson: %d sweeps from the guess, %d from zero\n", warm, cold);
    return !(warm < cold / 3);
}
