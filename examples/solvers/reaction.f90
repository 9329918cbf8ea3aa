! A batched, learned time step: an Allen-Cahn field, where one call for the whole grid replaces
! ten small steps. The reference takes those steps.
program reaction
    use reaction_model, only: reaction_infer_batch, reaction_x_size, wp => reaction_real
    implicit none
    integer, parameter :: n = 48, steps = 25, substeps = 10
    real(wp), parameter :: turn = 6.283185307179586_wp, diffusion = 0.01_wp, rate = 0.02_wp
    real(wp), save :: u(n, n), learned(n, n), patches(reaction_x_size, n, n), changes(n, n)
    real(wp) :: error
    integer :: x, y, k, step

    do concurrent (y = 0:n - 1, x = 0:n - 1)
        u(x + 1, y + 1) = 0.4_wp * sin(2 * turn * x / n) * cos(3 * turn * y / n) &
                          + 0.2_wp * sin(turn * (x + y) / n)
    end do
    learned = u

    do step = 1, steps
        do k = 0, 8
            patches(k + 1, :, :) = cshift(cshift(learned, mod(k, 3) - 1, 1), k / 3 - 1, 2)
        end do
        call reaction_infer_batch(n * n, patches, changes)
        learned = learned + changes
    end do

    do step = 1, steps * substeps
        u = u + diffusion * (cshift(u, -1, 1) + cshift(u, 1, 1) + cshift(u, -1, 2) &
                             + cshift(u, 1, 2) - 4 * u) + rate * (u - u**3)
    end do

    error = norm2(learned - u) / n
    print "(a, f6.4, a)", "reaction: error ", error, " in a field of -1 to 1"
    if (.not. error < 0.02_wp) error stop 1
end program
