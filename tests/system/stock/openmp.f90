program count_threads
  use omp_lib
  integer(omp_lock_kind) :: lock
  integer :: total = 0
  call omp_init_lock(lock)
  !$omp parallel num_threads(2)
  call omp_set_lock(lock)
  total = total + 1
  call omp_unset_lock(lock)
  !$omp end parallel
  print '(i0)', total
end program
