! A per-cell closure: Burgers' equation on 32 cells, where a network corrects each flux.
! The reference is the same scheme on 512 cells.
program burgers
    use burgers_model, only: burgers_infer, wp => burgers_real
    implicit none
    integer, parameter :: fine_cells = 512, cells = 32, ratio = fine_cells / cells, steps = 2000
    real(wp), parameter :: length = 6.283185307179586_wp, viscosity = 0.02_wp, dt = 0.001_wp
    real(wp) :: x(fine_cells), fine(fine_cells), plain(cells), closed(cells), with, without
    integer :: i

    x = [((i - 0.5_wp) * length / fine_cells, i = 1, fine_cells)]
    fine = 0.2_wp + 0.8_wp * sin(x) + 0.3_wp * cos(2 * x)
    plain = means(fine)
    closed = plain
    call advance(fine, .false.)
    call advance(plain, .false.)
    call advance(closed, .true.)

    with = norm2(closed - means(fine)) / sqrt(real(cells, wp))
    without = norm2(plain - means(fine)) / sqrt(real(cells, wp))
    print "(a, f6.4, a, f6.4, a)", "burgers: error ", with, " with the closure, ", without, " without"
    if (.not. with < without / 5) error stop 1

contains

    pure function means(u)
        real(wp), intent(in) :: u(fine_cells)
        real(wp) :: means(cells)
        means = sum(reshape(u, [ratio, cells]), dim=1) / ratio
    end function

    pure subroutine advance(u, has_closure)
        real(wp), intent(inout) :: u(0:)
        logical, intent(in) :: has_closure
        real(wp) :: flux(0:size(u) - 1), stencil(4), correction(1), dx
        integer :: step, i

        dx = length / size(u)
        correction = 0
        do step = 1, steps
            do i = 0, size(u) - 1
                stencil = u(modulo(i + [-1, 0, 1, 2], size(u)))
                if (has_closure) call burgers_infer(stencil, correction)
                flux(i) = (stencil(2) + stencil(3))**2 / 8 &
                          - viscosity * (stencil(3) - stencil(2)) / dx + correction(1)
            end do
            u = u - dt / dx * (flux - cshift(flux, -1))
        end do
    end subroutine
end program
