! The time goes to a module procedure.
module mesh
contains
  subroutine leaf(total)
    real(8), volatile :: total
    real :: used
    do
      do i = 1, 1000000
        total = total + i
      end do
      call cpu_time(used)
      if (used > 0.25) exit
    end do
  end subroutine
end module

program main
  use mesh
  real(8), volatile :: total = 0
  call leaf(total)
end program
