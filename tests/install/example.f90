! Compresses the interior of a field with a halo, gets it back, and checks the bound.
program example
  use, intrinsic :: iso_fortran_env, only: int8, int64, real64
  use cubelet
  implicit none
  real, parameter :: missing = -9999
  real :: field(0:61, 0:51, 0:41)
  real, allocatable :: decoded(:, :, :), overview(:, :, :)
  real :: part(10, 25, 1)
  real(real64) :: wrong_type(60, 50, 40)
  integer(int8), allocatable :: bytes(:)
  integer(int64), allocatable :: lengths(:)
  type(cubelet_context) :: context
  integer :: i, j, k

  do concurrent(i=0:61, j=0:51, k=0:41)
    field(i, j, k) = sin(0.1*i + 0.2*j)*cos(0.15*k)
  end do
  field(5:9, :, :) = missing

  call check(cubelet_open(context, "auto"))
  call check(cubelet_encode(context, field(1:60, 1:50, 1:40), cubelet_rel, 1d-3, bytes, missing))
  call check(cubelet_shape(context, bytes, lengths))
  allocate (decoded(lengths(1), lengths(2), lengths(3)))
  call check(cubelet_decode(context, bytes, decoded))

  print "(i0, ' bytes to ', i0)", 4*size(decoded), size(bytes)
  if (maxval(abs(decoded - field(1:60, 1:50, 1:40))) > 2e-3) error stop "the bound is broken"
  if (cubelet_decode(context, bytes, wrong_type) == cubelet_ok) error stop "a wrong type is taken"
  print "(a)", "as it should, another type fails: "//cubelet_message()

  call check(cubelet_encode(context, field(1:60, 1:50, 1:40), cubelet_abs, 1d-2, bytes, missing, &
                            speed=cubelet_turbo, bound_only=.true.))
  call check(cubelet_decode(context, bytes, decoded))
  if (maxval(abs(decoded - field(1:60, 1:50, 1:40))) > 1e-2) error stop "the bound is broken"

  call check(cubelet_decode(context, bytes, part, [11, 1, 7], [20, 50, 7], step=[1, 2, 1]))
  if (any(part /= decoded(11:20, ::2, 7:7))) error stop "the part is not that of the whole"
  if (cubelet_decode(context, bytes, part, [11, 1], [20, 50]) == cubelet_ok) error stop "wrong rank"
  call check(cubelet_shape(context, bytes, lengths, coarse=4))
  allocate (overview(lengths(1), lengths(2), lengths(3)))
  call check(cubelet_decode(context, bytes, overview, coarse=4))
  if (any(overview(2, :, :) /= missing) .or. minval(overview(3, :, :)) < -1.1) then
    error stop "missing values are not kept apart"
  end if
  call cubelet_close(context)

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= cubelet_ok) error stop cubelet_message()
  end subroutine

end program
