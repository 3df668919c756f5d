module solver
contains
  subroutine relax()
    real :: now
    integer :: i
    integer, volatile :: cell
    now = 0
    do while (now < 0.05)
      do i = 1, 100000
        cell = i
      end do
      call cpu_time(now)
    end do
  end subroutine
end module

program planted
  use solver
  call relax()
end program
