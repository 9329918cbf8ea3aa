! A recurrent model in each cell: a GRU gives the stress of a material with memory. Its state
! stays on the device from step to step. The reference integrates the material's own law.
program viscoelastic
    use viscoelastic_model, wp => viscoelastic_real, hidden => viscoelastic_input_state_size, &
        state_in => viscoelastic_input_state_offset, &
        state_out => viscoelastic_output_state_after_offset
    implicit none
    integer, parameter :: cells = 256, steps = 300
    real(wp) :: state(hidden, cells), x(viscoelastic_x_size), y(viscoelastic_y_size)
    real(wp), dimension(cells) :: strain, stress, elastic, fast, slow, exact
    real(wp) :: errors, squares
    integer :: step, i

    state = 0
    fast = 0
    slow = 0
    errors = 0
    squares = 0
    !$omp target data map(to: state)
    !$acc data copyin(state)
    do step = 1, steps
        strain = [(sin((0.02_wp + 0.2_wp * i / cells) * step), i = 0, cells - 1)]

        !$omp target teams distribute parallel do private(x, y) map(to: strain) map(from: stress)
        !$acc parallel loop private(x, y) present(state) copyin(strain) copyout(stress)
        do i = 1, cells
            x(viscoelastic_input_strain_offset + 1) = strain(i)
            x(state_in + 1:state_in + hidden) = state(:, i)
            call viscoelastic_infer(x, y)
            stress(i) = y(viscoelastic_output_stress_offset + 1)
            state(:, i) = y(state_out + 1:state_out + hidden)
        end do

        elastic = tanh(strain)
        fast = fast + 0.2_wp * (elastic - fast)
        slow = slow + 0.03_wp * (elastic - slow)
        exact = elastic - 0.5_wp * fast - 0.3_wp * slow
        errors = errors + sum((stress - exact)**2)
        squares = squares + sum(exact**2)
    end do
    !$acc end data
    !$omp end target data

    print "(a, f6.4, a)", "viscoelastic: error ", sqrt(errors / squares), " of the stress"
    if (.not. sqrt(errors / squares) < 0.02_wp) error stop 1
end program
