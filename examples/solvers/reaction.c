/* A batched, learned time step: an Allen-Cahn field, where one call for the whole grid replaces
 * ten small steps. The reference takes those steps. */
#include <stdio.h>
#include <string.h>

#include "reaction.h"

enum { N = 48, STEPS = 25, SUBSTEPS = 10 };
static const double TURN = 6.283185307179586, DIFFUSION = 0.01, RATE = 0.02;

static double at(double u[N][N], int y, int x) { return u[(y + N) % N][(x + N) % N]; }

static void small_step(double u[N][N])
{
    static double next[N][N];
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++) {
            double v = u[y][x];
            double around = at(u, y - 1, x) + at(u, y + 1, x) + at(u, y, x - 1) + at(u, y, x + 1);
            next[y][x] = v + DIFFUSION * (around - 4 * v) + RATE * (v - v * v * v);
        }
    memcpy(u, next, sizeof next);
}

static void learned_step(double u[N][N])
{
    static double patches[N * N * REACTION_X_SIZE], changes[N * N];
    for (int i = 0; i < N * N; i++)
        for (int k = 0; k < 9; k++)
            patches[9 * i + k] = at(u, i / N + k / 3 - 1, i % N + k % 3 - 1);
    reaction_infer_batch(N * N, patches, changes);
    for (int i = 0; i < N * N; i++) u[i / N][i % N] += changes[i];
}

int main(void)
{
    static double reference[N][N], learned[N][N];
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++)
            learned[y][x] = reference[y][x] =
                0.4 * sin(2 * TURN * x / N) * cos(3 * TURN * y / N) + 0.2 * sin(TURN * (x + y) / N);
    for (int step = 0; step < STEPS; step++) learned_step(learned);
    for (int step = 0; step < STEPS * SUBSTEPS; step++) small_step(reference);

    double sum = 0;
    for (int y = 0; y < N; y++)
        for (int x = 0; x < N; x++) sum += pow(learned[y][x] - reference[y][x], 2);
    printf("reaction: error %.4f in a field of -1 to 1\n", sqrt(sum) / N);
    return !(sqrt(sum) / N < 0.02);
}
