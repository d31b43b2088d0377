! cubelet for Fortran 2018. Compile this file with your program, since each compiler has its own
! form of modules. Arrays have 1 to 4 axes, and C and Python see those in the opposite order.
! Each function returns cubelet_ok, or a status of cubelet.h that cubelet_message explains.
module cubelet
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: cubelet_context, cubelet_open, cubelet_close, cubelet_message
  public :: cubelet_encode, cubelet_decode, cubelet_shape

  integer, parameter, public :: cubelet_ok = 0, cubelet_invalid_argument = 1, cubelet_damaged = 2
  integer, parameter, public :: cubelet_lossless = 0, cubelet_abs = 1, cubelet_rel = 2, &
                                cubelet_pointwise = 3, cubelet_psnr = 4, cubelet_ratio = 5
  integer, parameter, public :: cubelet_default_speed = 0, cubelet_fast = 1, cubelet_turbo = 2
  integer(c_int), parameter :: type_int32 = 4, type_float32 = 9, type_float64 = 10
  integer, parameter :: max_rank = 4

  type :: cubelet_context
    private
    type(c_ptr) :: handle = c_null_ptr
  end type

  type, bind(c) :: array_t
    integer(c_size_t) :: struct_size = 0
    type(c_ptr) :: data = c_null_ptr
    integer(c_int) :: type = 0, rank = 0
    integer(c_int64_t) :: shape(max_rank) = 0
    type(c_ptr) :: strides = c_null_ptr
  end type

  type, bind(c) :: options_t
    integer(c_size_t) :: struct_size = 0
    integer(c_int) :: kind = 0, fast = 0
    real(c_double) :: value = 0
    integer(c_int) :: loose_zeros = 0, fill_count = 0
    integer(c_int64_t) :: fill_bits(8) = 0
    integer(c_int) :: bound_only = 0, reserved = 0
  end type

  type, bind(c) :: region_t
    integer(c_size_t) :: struct_size = 0
    integer(c_int) :: rank = 0, coarse = 0
    integer(c_int64_t) :: start(max_rank) = 0, count(max_rank) = 0, step(max_rank) = 0
    integer(c_int64_t) :: fill_bits(8) = 0
    integer(c_int) :: fill_count = 0, reserved = 0
  end type

  type, bind(c) :: result_t
    integer(c_size_t) :: struct_size = 0
    integer(c_int64_t) :: encoded_bytes = 0
    real(c_double) :: error_limit = 0, psnr = 0
    character(kind=c_char) :: device(96) = c_null_char, note(512) = c_null_char
  end type

  ! status = cubelet_encode(context, values, kind, bound, bytes [, fill, speed, bound_only])
  interface cubelet_encode
    module procedure encode_float32, encode_float64, encode_int32
  end interface

  ! status = cubelet_decode(context, bytes, values [, first, last, step, coarse]), where values has
  ! the encoded type, and the shape that cubelet_shape gives
  interface cubelet_decode
    module procedure decode_float32, decode_float64, decode_int32
  end interface

  interface
    integer(c_int) function c_open(device, threads, memory_bytes, context) &
        bind(c, name="cubelet_open")
      import
      character(kind=c_char), intent(in) :: device(*)
      integer(c_int), value :: threads
      integer(c_int64_t), value :: memory_bytes
      type(c_ptr), intent(out) :: context
    end function

    subroutine c_close(context) bind(c, name="cubelet_close")
      import
      type(c_ptr), value :: context
    end subroutine

    type(c_ptr) function c_last_message() bind(c, name="cubelet_last_message")
      import
    end function

    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function

    integer(c_int) function c_max_size(context, array, size) &
        bind(c, name="cubelet_max_encoded_size")
      import
      type(c_ptr), value :: context
      type(array_t), intent(in) :: array
      integer(c_size_t), intent(out) :: size
    end function

    integer(c_int) function c_encode(context, array, options, bytes, capacity, stream, result) &
        bind(c, name="cubelet_encode_array")
      import
      type(c_ptr), value :: context, stream
      type(array_t), intent(in) :: array
      type(options_t), intent(in) :: options
      integer(c_int8_t), intent(out) :: bytes(*)
      integer(c_size_t), value :: capacity
      type(result_t), intent(inout) :: result
    end function

    integer(c_int) function c_describe(context, bytes, size, region, stream, array) &
        bind(c, name="cubelet_describe_region")
      import
      type(c_ptr), value :: context, stream
      integer(c_int8_t), intent(in) :: bytes(*)
      integer(c_size_t), value :: size
      type(region_t), intent(in) :: region
      type(array_t), intent(inout) :: array
    end function

    integer(c_int) function c_decode(context, bytes, size, array, stream, result) &
        bind(c, name="cubelet_decode_array")
      import
      type(c_ptr), value :: context, stream, result
      integer(c_int8_t), intent(in) :: bytes(*)
      integer(c_size_t), value :: size
      type(array_t), intent(in) :: array
    end function

    integer(c_int) function c_decode_region(context, bytes, size, region, array, stream, result) &
        bind(c, name="cubelet_decode_region")
      import
      type(c_ptr), value :: context, stream, result
      integer(c_int8_t), intent(in) :: bytes(*)
      integer(c_size_t), value :: size
      type(region_t), intent(in) :: region
      type(array_t), intent(in) :: array
    end function
  end interface

contains

  ! device is "auto", "cpu", "cuda" or "cuda:N". Without threads, there is one for each core.
  integer function cubelet_open(context, device, threads) result(status)
    type(cubelet_context), intent(out) :: context
    character(*), intent(in) :: device
    integer, intent(in), optional :: threads
    integer(c_int) :: count
    count = 0
    if (present(threads)) count = threads
    status = c_open(trim(device)//c_null_char, count, 0_c_int64_t, context%handle)
  end function

  subroutine cubelet_close(context)
    type(cubelet_context), intent(inout) :: context
    call c_close(context%handle)
    context%handle = c_null_ptr
  end subroutine

  ! Why this thread's last failed call failed.
  function cubelet_message() result(message)
    character(:), allocatable :: message
    character(kind=c_char), pointer :: letters(:)
    call c_f_pointer(c_last_message(), letters, [c_strlen(c_last_message())])
    allocate (character(size(letters)) :: message)
    message = transfer(letters, message)
  end function

  ! The section first:last:step along each axis, counted from 1. The library refuses lists of
  ! different lengths by the rank, and an empty section as one that passes the array's end.
  type(region_t) function region_of(first, last, step, coarse) result(region)
    integer, intent(in), optional :: first(:), last(:), step(:), coarse
    integer :: sizes(3), n
    region = region_t(c_sizeof(region))
    if (present(coarse)) region%coarse = coarse
    sizes = 0
    if (present(first)) sizes(1) = size(first)
    if (present(last)) sizes(2) = size(last)
    if (present(step)) sizes(3) = size(step)
    n = maxval(sizes)
    region%rank = merge(n, -1, all(sizes == n .or. sizes == 0) .and. n <= max_rank)
    if (region%rank <= 0) return
    region%step = 1
    if (sizes(1) > 0) region%start(:n) = first(n:1:-1) - 1
    if (sizes(3) > 0) region%step(:n) = step(n:1:-1)
    if (sizes(2) > 0) then
      region%count(:n) = (last(n:1:-1) - 1 - region%start(:n))/max(region%step(:n), 1_c_int64_t) + 1
      where (last(n:1:-1) <= region%start(:n)) region%count(:n) = -1
    end if
    where (region%step < 1) region%count = -1
  end function

  ! The shape of the array that the bytes hold, or of a part of it.
  integer function cubelet_shape(context, bytes, lengths, first, last, step, coarse) result(status)
    type(cubelet_context), intent(in) :: context
    integer(c_int8_t), intent(in) :: bytes(:)
    integer(c_int64_t), allocatable, intent(out) :: lengths(:)
    integer, intent(in), optional :: first(:), last(:), step(:), coarse
    type(array_t) :: array
    array%struct_size = c_sizeof(array)
    status = c_describe(context%handle, bytes, size(bytes, kind=c_size_t), &
                        region_of(first, last, step, coarse), c_null_ptr, array)
    if (status == cubelet_ok) lengths = array%shape(array%rank:1:-1)
  end function

  type(array_t) function described(data, type, lengths) result(array)
    type(c_ptr), intent(in) :: data
    integer(c_int), intent(in) :: type
    integer(c_int64_t), intent(in) :: lengths(:)
    array = array_t(c_sizeof(array), data, type, size(lengths))
    ! The library refuses any other rank.
    if (array%rank <= max_rank) array%shape(:array%rank) = lengths(array%rank:1:-1)
  end function

  integer function encode_array(context, array, kind, bound, bytes, fill_bits, speed, bound_only) &
      result(status)
    type(cubelet_context), intent(in) :: context
    type(array_t), intent(in) :: array
    integer, intent(in) :: kind
    real(c_double), intent(in) :: bound
    integer(c_int8_t), allocatable, intent(out) :: bytes(:)
    integer(c_int64_t), intent(in), optional :: fill_bits
    integer, intent(in), optional :: speed
    logical, intent(in), optional :: bound_only
    integer(c_int8_t), allocatable :: room(:)
    integer(c_size_t) :: capacity
    type(options_t) :: options
    type(result_t) :: outcome
    options = options_t(c_sizeof(options), kind, 0, bound)
    if (present(speed)) options%fast = speed
    if (present(bound_only)) options%bound_only = merge(1, 0, bound_only)
    if (present(fill_bits)) then
      options%fill_count = 1
      options%fill_bits(1) = fill_bits
    end if
    outcome%struct_size = c_sizeof(outcome)
    status = c_max_size(context%handle, array, capacity)
    if (status /= cubelet_ok) return
    allocate (room(capacity))
    status = c_encode(context%handle, array, options, room, capacity, c_null_ptr, outcome)
    if (status == cubelet_ok) bytes = room(:outcome%encoded_bytes)
  end function

  integer function decode_array(context, bytes, array, region) result(status)
    type(cubelet_context), intent(in) :: context
    integer(c_int8_t), intent(in) :: bytes(:)
    type(array_t), intent(in) :: array
    type(region_t), intent(in) :: region
    integer(c_size_t) :: length
    length = size(bytes, kind=c_size_t)
    if (region%rank == 0 .and. region%coarse == 0) then
      status = c_decode(context%handle, bytes, length, array, c_null_ptr, c_null_ptr)
    else
      status = c_decode_region(context%handle, bytes, length, region, array, c_null_ptr, c_null_ptr)
    end if
  end function

  integer(c_int64_t) function zero_extended(bits)
    integer(c_int32_t), intent(in) :: bits
    zero_extended = ibits(int(bits, c_int64_t), 0, 32)
  end function

  integer function encode_float32(context, values, kind, bound, bytes, fill, speed, bound_only) &
      result(status)
    type(cubelet_context), intent(in) :: context
    real(c_float), intent(in), contiguous, target :: values(..)
    integer, intent(in) :: kind
    real(c_double), intent(in) :: bound
    integer(c_int8_t), allocatable, intent(out) :: bytes(:)
    real(c_float), intent(in), optional :: fill
    integer, intent(in), optional :: speed
    logical, intent(in), optional :: bound_only
    integer(c_int64_t), allocatable :: fill_bits
    if (present(fill)) fill_bits = zero_extended(transfer(fill, 0_c_int32_t))
    status = encode_array(context, described(c_loc(values), type_float32, shape(values, c_int64_t)), &
                          kind, bound, bytes, fill_bits, speed, bound_only)
  end function

  integer function decode_float32(context, bytes, values, first, last, step, coarse) &
      result(status)
    type(cubelet_context), intent(in) :: context
    integer(c_int8_t), intent(in) :: bytes(:)
    real(c_float), intent(inout), contiguous, target :: values(..)
    integer, intent(in), optional :: first(:), last(:), step(:), coarse
    status = decode_array(context, bytes, &
                          described(c_loc(values), type_float32, shape(values, c_int64_t)), &
                          region_of(first, last, step, coarse))
  end function

  integer function encode_float64(context, values, kind, bound, bytes, fill, speed, bound_only) &
      result(status)
    type(cubelet_context), intent(in) :: context
    real(c_double), intent(in), contiguous, target :: values(..)
    integer, intent(in) :: kind
    real(c_double), intent(in) :: bound
    integer(c_int8_t), allocatable, intent(out) :: bytes(:)
    real(c_double), intent(in), optional :: fill
    integer, intent(in), optional :: speed
    logical, intent(in), optional :: bound_only
    integer(c_int64_t), allocatable :: fill_bits
    if (present(fill)) fill_bits = transfer(fill, 0_c_int64_t)
    status = encode_array(context, described(c_loc(values), type_float64, shape(values, c_int64_t)), &
                          kind, bound, bytes, fill_bits, speed, bound_only)
  end function

  integer function decode_float64(context, bytes, values, first, last, step, coarse) &
      result(status)
    type(cubelet_context), intent(in) :: context
    integer(c_int8_t), intent(in) :: bytes(:)
    real(c_double), intent(inout), contiguous, target :: values(..)
    integer, intent(in), optional :: first(:), last(:), step(:), coarse
    status = decode_array(context, bytes, &
                          described(c_loc(values), type_float64, shape(values, c_int64_t)), &
                          region_of(first, last, step, coarse))
  end function

  integer function encode_int32(context, values, kind, bound, bytes, fill, speed, bound_only) &
      result(status)
    type(cubelet_context), intent(in) :: context
    integer(c_int32_t), intent(in), contiguous, target :: values(..)
    integer, intent(in) :: kind
    real(c_double), intent(in) :: bound
    integer(c_int8_t), allocatable, intent(out) :: bytes(:)
    integer(c_int32_t), intent(in), optional :: fill
    integer, intent(in), optional :: speed
    logical, intent(in), optional :: bound_only
    integer(c_int64_t), allocatable :: fill_bits
    if (present(fill)) fill_bits = zero_extended(fill)
    status = encode_array(context, described(c_loc(values), type_int32, shape(values, c_int64_t)), &
                          kind, bound, bytes, fill_bits, speed, bound_only)
  end function

  integer function decode_int32(context, bytes, values, first, last, step, coarse) &
      result(status)
    type(cubelet_context), intent(in) :: context
    integer(c_int8_t), intent(in) :: bytes(:)
    integer(c_int32_t), intent(inout), contiguous, target :: values(..)
    integer, intent(in), optional :: first(:), last(:), step(:), coarse
    status = decode_array(context, bytes, &
                          described(c_loc(values), type_int32, shape(values, c_int64_t)), &
                          region_of(first, last, step, coarse))
  end function

end module
