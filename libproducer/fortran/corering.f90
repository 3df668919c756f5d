! corering for Fortran 2008: spans, marks and counters. Compile this file with your program, since
! a .mod file fits one compiler only, and link with libcorering.
!
! A name is a string, whose trailing blanks are dropped, or a type(cr_name) from cr_intern().
! A string is looked up at every call, so intern the names that are used in hot loops.
module corering
    use, intrinsic :: iso_c_binding, only: c_char, c_double, c_float, c_int, c_int32_t, &
        c_int64_t, c_null_char, c_null_ptr, c_ptr
    implicit none
    private
    public :: cr_name, cr_intern, cr_begin, cr_end, cr_mark, cr_counter, cr_gauge, cr_note
    public :: cr_phase, cr_read_counters, cr_use_counter_set, cr_reset_counters
    public :: cr_measure_start, cr_measure_stop, cr_set_thread_name
    public :: cr_pause, cr_resume, cr_flush, CR_THREAD, CR_PROCESS

    type :: cr_name
        private
        type(c_ptr) :: handle = c_null_ptr
    end type

    integer(c_int), parameter :: CR_THREAD = 0, CR_PROCESS = 1

    ! One byte past CR_MAX_TEXT_BYTES, so that the library sees what is too long and marks the cut.
    integer, parameter :: longest = 2049

    interface cr_begin
        module procedure begin_name, begin_text
    end interface
    interface cr_end
        module procedure end_name, end_text
    end interface
    interface cr_mark
        module procedure mark_name, mark_text
    end interface
    interface cr_phase
        module procedure phase_name, phase_text
    end interface
    interface cr_read_counters
        module procedure read_counters_name, read_counters_text
    end interface
    interface cr_counter
        module procedure counter_name_32, counter_name_64, counter_text_32, counter_text_64
    end interface
    interface cr_gauge
        module procedure gauge_name_32, gauge_name_64, gauge_text_32, gauge_text_64
    end interface

    interface
        type(c_ptr) function c_intern(text) bind(c, name="cr_intern")
            import
            character(kind=c_char), intent(in) :: text(*)
        end function
        subroutine c_begin(name) bind(c, name="cr_begin")
            import
            type(c_ptr), value :: name
        end subroutine
        subroutine c_end(name) bind(c, name="cr_end")
            import
            type(c_ptr), value :: name
        end subroutine
        subroutine c_mark(name) bind(c, name="cr_mark")
            import
            type(c_ptr), value :: name
        end subroutine
        subroutine c_phase(name) bind(c, name="cr_phase")
            import
            type(c_ptr), value :: name
        end subroutine
        subroutine c_read_counters(name) bind(c, name="cr_read_counters")
            import
            type(c_ptr), value :: name
        end subroutine
        subroutine c_counter(name, number) bind(c, name="cr_counter")
            import
            type(c_ptr), value :: name
            integer(c_int64_t), value :: number
        end subroutine
        subroutine c_gauge(name, number) bind(c, name="cr_gauge")
            import
            type(c_ptr), value :: name
            real(c_double), value :: number
        end subroutine
        subroutine c_note(text) bind(c, name="cr_note")
            import
            character(kind=c_char), intent(in) :: text(*)
        end subroutine
        subroutine c_set_thread_name(text) bind(c, name="cr_set_thread_name")
            import
            character(kind=c_char), intent(in) :: text(*)
        end subroutine
        subroutine cr_pause(reach) bind(c, name="cr_pause")
            import
            integer(c_int), value :: reach
        end subroutine
        subroutine cr_resume(reach) bind(c, name="cr_resume")
            import
            integer(c_int), value :: reach
        end subroutine
        subroutine cr_use_counter_set(set) bind(c, name="cr_use_counter_set")
            import
            integer(c_int), value :: set
        end subroutine
        subroutine cr_reset_counters() bind(c, name="cr_reset_counters")
        end subroutine
        subroutine cr_measure_start() bind(c, name="cr_measure_start")
        end subroutine
        subroutine cr_measure_stop() bind(c, name="cr_measure_stop")
        end subroutine
        subroutine cr_flush() bind(c, name="cr_flush")
        end subroutine
    end interface

contains

    ! "recursive" lets threads be in a procedure at once, whatever the compiler's flags.
    recursive subroutine terminate(text, buffer)
        character(*), intent(in) :: text
        character(longest + 1, c_char), intent(out) :: buffer
        integer :: length
        length = min(len_trim(text), longest)
        buffer(:length) = text(:length)
        buffer(length + 1:length + 1) = c_null_char
    end subroutine

    recursive type(c_ptr) function handle_of(text)
        character(*), intent(in) :: text
        character(longest + 1, c_char) :: buffer
        call terminate(text, buffer)
        handle_of = c_intern(buffer)
    end function

    recursive type(cr_name) function cr_intern(text)
        character(*), intent(in) :: text
        cr_intern%handle = handle_of(text)
    end function

    recursive subroutine cr_note(text)
        character(*), intent(in) :: text
        character(longest + 1, c_char) :: buffer
        call terminate(text, buffer)
        call c_note(buffer)
    end subroutine

    recursive subroutine cr_set_thread_name(text)
        character(*), intent(in) :: text
        character(longest + 1, c_char) :: buffer
        call terminate(text, buffer)
        call c_set_thread_name(buffer)
    end subroutine

    recursive subroutine begin_name(name)
        type(cr_name), intent(in) :: name
        call c_begin(name%handle)
    end subroutine

    recursive subroutine begin_text(name)
        character(*), intent(in) :: name
        call c_begin(handle_of(name))
    end subroutine

    recursive subroutine end_name(name)
        type(cr_name), intent(in) :: name
        call c_end(name%handle)
    end subroutine

    recursive subroutine end_text(name)
        character(*), intent(in) :: name
        call c_end(handle_of(name))
    end subroutine

    recursive subroutine mark_name(name)
        type(cr_name), intent(in) :: name
        call c_mark(name%handle)
    end subroutine

    recursive subroutine mark_text(name)
        character(*), intent(in) :: name
        call c_mark(handle_of(name))
    end subroutine

    recursive subroutine phase_name(name)
        type(cr_name), intent(in) :: name
        call c_phase(name%handle)
    end subroutine

    recursive subroutine phase_text(name)
        character(*), intent(in) :: name
        call c_phase(handle_of(name))
    end subroutine

    recursive subroutine read_counters_name(name)
        type(cr_name), intent(in) :: name
        call c_read_counters(name%handle)
    end subroutine

    recursive subroutine read_counters_text(name)
        character(*), intent(in) :: name
        call c_read_counters(handle_of(name))
    end subroutine

    recursive subroutine counter_name_32(name, number)
        type(cr_name), intent(in) :: name
        integer(c_int32_t), intent(in) :: number
        call c_counter(name%handle, int(number, c_int64_t))
    end subroutine

    recursive subroutine counter_name_64(name, number)
        type(cr_name), intent(in) :: name
        integer(c_int64_t), intent(in) :: number
        call c_counter(name%handle, number)
    end subroutine

    recursive subroutine counter_text_32(name, number)
        character(*), intent(in) :: name
        integer(c_int32_t), intent(in) :: number
        call c_counter(handle_of(name), int(number, c_int64_t))
    end subroutine

    recursive subroutine counter_text_64(name, number)
        character(*), intent(in) :: name
        integer(c_int64_t), intent(in) :: number
        call c_counter(handle_of(name), number)
    end subroutine

    recursive subroutine gauge_name_32(name, number)
        type(cr_name), intent(in) :: name
        real(c_float), intent(in) :: number
        call c_gauge(name%handle, real(number, c_double))
    end subroutine

    recursive subroutine gauge_name_64(name, number)
        type(cr_name), intent(in) :: name
        real(c_double), intent(in) :: number
        call c_gauge(name%handle, number)
    end subroutine

    recursive subroutine gauge_text_32(name, number)
        character(*), intent(in) :: name
        real(c_float), intent(in) :: number
        call c_gauge(handle_of(name), real(number, c_double))
    end subroutine

    recursive subroutine gauge_text_64(name, number)
        character(*), intent(in) :: name
        real(c_double), intent(in) :: number
        call c_gauge(handle_of(name), number)
    end subroutine
end module
