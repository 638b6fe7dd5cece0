! Fits a linear model with wick's Adam, which reads and updates Fortran's own arrays in place.
!
!     gfortran least_squares.f90 $(pkg-config --libs wick) -o least_squares
module wick
    use, intrinsic :: iso_c_binding
    implicit none

    integer(c_int), parameter :: wk_float64 = 12

    type, bind(c) :: wk_dims
        integer(c_int64_t) :: items(8) = 0
        integer(c_int) :: count = 0
    end type

    type, bind(c) :: wk_tensors
        type(c_ptr) :: items
        integer(c_int64_t) :: count
    end type

    ! An option struct may stop after the fields that are needed: wick supplies the others.
    type, bind(c) :: wk_adam_opts
        integer(c_size_t) :: struct_size
        real(c_double) :: lr
    end type

    interface
        type(c_ptr) function wk_scope_open() bind(c)
            import
        end function
        subroutine wk_scope_close(scope) bind(c)
            import
            type(c_ptr), value :: scope
        end subroutine
        type(c_ptr) function wk_from_blob(data, dtype, shape, opts) bind(c)
            import
            type(c_ptr), value :: data, opts
            integer(c_int), value :: dtype
            type(wk_dims), value :: shape
        end function
        type(c_ptr) function wk_requires_grad_(x, requires_grad) bind(c)
            import
            type(c_ptr), value :: x
            logical(c_bool), value :: requires_grad
        end function
        type(c_ptr) function wk_matmul(a, b) bind(c)
            import
            type(c_ptr), value :: a, b
        end function
        type(c_ptr) function wk_mse_loss(x, target, opts) bind(c)
            import
            type(c_ptr), value :: x, target, opts
        end function
        integer(c_int) function wk_backward(loss) bind(c)
            import
            type(c_ptr), value :: loss
        end function
        type(c_ptr) function wk_adam(parameters, opts) bind(c)
            import
            type(wk_tensors), value :: parameters
            type(wk_adam_opts), intent(in) :: opts
        end function
        subroutine wk_zero_grad(optimizer) bind(c)
            import
            type(c_ptr), value :: optimizer
        end subroutine
        integer(c_int) function wk_step(optimizer) bind(c)
            import
            type(c_ptr), value :: optimizer
        end function
    end interface

contains

    ! A tensor over an array. Fortran's first index varies fastest, so the sizes are reversed.
    type(c_ptr) function wrap(address, sizes)
        type(c_ptr), intent(in) :: address
        integer, intent(in) :: sizes(:)
        type(wk_dims) :: dims

        dims%count = size(sizes)
        dims%items(1:size(sizes)) = sizes(size(sizes):1:-1)
        wrap = wk_from_blob(address, wk_float64, dims, c_null_ptr)
    end function
end module

program least_squares
    use wick
    implicit none

    integer, parameter :: samples = 200
    real(c_double), parameter :: truth(3) = [2.0d0, -1.0d0, 0.5d0]
    real(c_double), target :: x(3, samples), y(samples), weights(3)
    type(c_ptr), target :: parameters(1)
    type(c_ptr) :: whole_run, one_step, inputs, targets, adam, loss
    type(wk_adam_opts) :: opts
    integer :: step

    call random_init(repeatable=.true., image_distinct=.false.)
    call random_number(x)
    y = matmul(truth, x)
    weights = 0

    whole_run = wk_scope_open()
    inputs = wrap(c_loc(x), shape(x))
    targets = wrap(c_loc(y), shape(y))
    parameters(1) = wk_requires_grad_(wrap(c_loc(weights), shape(weights)), .true._c_bool)
    opts = wk_adam_opts(c_sizeof(opts), lr=0.1d0)
    adam = wk_adam(wk_tensors(c_loc(parameters), size(parameters)), opts)

    do step = 1, 500
        one_step = wk_scope_open()
        call wk_zero_grad(adam)
        loss = wk_mse_loss(wk_matmul(inputs, parameters(1)), targets, c_null_ptr)
        if (wk_backward(loss) /= 0) error stop
        if (wk_step(adam) /= 0) error stop
        call wk_scope_close(one_step)
    end do
    call wk_scope_close(whole_run)

    print '(a, 3f9.5)', 'weights:', weights
    if (.not. all(abs(weights - truth) < 1d-6)) error stop 'the fit is wrong'
end program
