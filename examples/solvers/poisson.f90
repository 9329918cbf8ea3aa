! A whole-field first guess: a network starts Gauss-Seidel on Poisson's equation. It loads a
! weight file and takes a workspace. The reference is the field from which the source was made.
program poisson
    use poisson_model, wp => poisson_real
    implicit none
    integer, parameter :: n = 64, most_sweeps = 20000
    real(wp), parameter :: pi = 3.141592653589793_wp, h = 1.0_wp / (n + 1), tolerance = 2e-3_wp
    real(wp), save :: exact(0:n + 1, 0:n + 1) = 0, source(n, n), guess(n, n), work(poisson_work_size)
    integer :: x, y, warm, cold

    if (poisson_init("poisson.weights") /= poisson_ok) error stop "poisson.weights did not load"

    do concurrent (y = 1:n, x = 1:n)
        exact(x, y) = sin(pi * x * h) * sin(pi * y * h) &
                      + 0.3_wp * sin(3 * pi * x * h) * sin(2 * pi * y * h)
    end do
    do concurrent (y = 1:n, x = 1:n)
        source(x, y) = (4 * exact(x, y) - around(exact, x, y)) / h**2
    end do

    ! ONNX's last axis runs fastest, as Fortran's first does: source(x, y) is [1, 1, y, x].
    call poisson_infer(source, guess, work)
    warm = sweeps_from(guess)
    cold = sweeps_from(0 * source)
    print "(a, i0, a, i0, a)", "poisson: ", warm, " sweeps from the guess, ", cold, " from zero"
    if (.not. warm < cold / 3) error stop 1

contains

    pure real(wp) function around(u, x, y)
        real(wp), intent(in) :: u(0:n + 1, 0:n + 1)
        integer, intent(in) :: x, y
        around = u(x, y - 1) + u(x, y + 1) + u(x - 1, y) + u(x + 1, y)
    end function

    pure integer function sweeps_from(start) result(sweeps)
        real(wp), intent(in) :: start(n, n)
        real(wp) :: u(0:n + 1, 0:n + 1)
        integer :: x, y

        u = 0
        u(1:n, 1:n) = start
        do sweeps = 0, most_sweeps - 1
            if (sum((u - exact)**2) < tolerance**2 * sum(exact**2)) return
            do y = 1, n
                do x = 1, n
                    u(x, y) = (around(u, x, y) + h**2 * source(x, y)) / 4
                end do
            end do
        end do
    end function
end program
