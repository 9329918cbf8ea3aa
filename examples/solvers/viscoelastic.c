/* A recurrent model in each cell: a GRU gives the stress of a material with memory. Its state
 * stays on the device from step to step. The reference integrates the material's own law. */
#include <stdio.h>

#include "viscoelastic.h"

enum { CELLS = 256, STEPS = 300, HIDDEN = VISCOELASTIC_INPUT_STATE_SIZE };

static double state[CELLS][HIDDEN], strain[CELLS], stress[CELLS];

static void learned_step(void)
{
#if defined(_OPENACC)
#pragma acc parallel loop present(state) copyin(strain) copyout(stress)
#elif defined(_OPENMP)
#pragma omp target teams distribute parallel for map(to : strain) map(from : stress)
#endif
    for (int i = 0; i < CELLS; i++) {
        double x[VISCOELASTIC_X_SIZE], y[VISCOELASTIC_Y_SIZE];
        x[VISCOELASTIC_INPUT_STRAIN_OFFSET] = strain[i];
        for (int k = 0; k < HIDDEN; k++) x[VISCOELASTIC_INPUT_STATE_OFFSET + k] = state[i][k];
        viscoelastic_infer(x, y);
        stress[i] = y[VISCOELASTIC_OUTPUT_STRESS_OFFSET];
        for (int k = 0; k < HIDDEN; k++)
            state[i][k] = y[VISCOELASTIC_OUTPUT_STATE_AFTER_OFFSET + k];
    }
}

int main(void)
{
    double fast[CELLS] = {0}, slow[CELLS] = {0}, errors = 0, squares = 0;
#if defined(_OPENACC)
#pragma acc data copyin(state)
#elif defined(_OPENMP)
#pragma omp target data map(to : state)
#endif
    for (int step = 1; step <= STEPS; step++) {
        for (int i = 0; i < CELLS; i++) strain[i] = sin((0.02 + 0.2 * i / CELLS) * step);
        learned_step();
        for (int i = 0; i < CELLS; i++) {
            double elastic = tanh(strain[i]);
            fast[i] += 0.2 * (elastic - fast[i]);
            slow[i] += 0.03 * (elastic - slow[i]);
            double exact = elastic - 0.5 * fast[i] - 0.3 * slow[i];
            errors += pow(stress[i] - exact, 2);
            squares += exact * exact;
        }
    }
    printf("viscoelastic: error %.4f of the stress\n", sqrt(errors / squares));
    return !(sqrt(errors / squares) < 0.02);
}
