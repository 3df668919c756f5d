! Frozen: uses every public name of the first release's Fortran module.
program all
    use corering
    use iso_fortran_env
    implicit none
    character(40) :: padded = "padded"
    type(cr_name) :: name, unset
    integer :: i

    name = cr_intern(padded)
    call cr_set_thread_name("fortran")
    call cr_phase("one")
    call cr_phase(name)
    call cr_measure_start()
    call cr_mark(unset)
    call cr_mark(padded)
    call cr_mark(repeat("x", 5000))
    call cr_counter(name, -2_int32)
    call cr_counter(name, 2_int64**40)
    call cr_counter("padded", -2_int64**40)
    call cr_gauge(name, 0.25_real32)
    call cr_gauge(name, 0.1_real64)
    call cr_gauge("padded", 0.75_real32)
    call cr_note("a note  ")
    call cr_pause(CR_PROCESS)
    call cr_mark("paused")
    call cr_resume(CR_PROCESS)
    call cr_use_counter_set(0)
    call cr_reset_counters()
    call cr_read_counters(name)
    call cr_read_counters("reading")
    call cr_pause(CR_THREAD)
    call cr_mark("paused")
    call cr_resume(CR_THREAD)
    call cr_begin("text")
    call cr_begin(name)
    call cr_end(name)
    call cr_end("text")
    call cr_mark(name)
    call cr_counter("padded", 3_int32)
    call cr_gauge("padded", 1.5_real64)
    call cr_measure_stop()
    call cr_flush()
    !$omp parallel do num_threads(4)
    do i = 1, 4000
        call cr_counter(repeat("t", 1 + mod(i, 7)), i)
    end do
end program
