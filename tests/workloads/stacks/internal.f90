! Two hosts, each with an internal procedure called `helper`.
subroutine ocean(total)
  real(8) :: total
  call helper()
contains
  subroutine helper()
    integer :: i
    do i = 1, 30000000
      total = total + sqrt(total)
    end do
  end subroutine
end subroutine

subroutine ice(total)
  real(8) :: total
  call helper()
contains
  subroutine helper()
    integer :: i
    do i = 1, 30000000
      total = total + sqrt(total) / 2
    end do
  end subroutine
end subroutine

program internal
  real(8) :: total = 1
  call ocean(total)
  call ice(total)
  if (total < 0) print *, total
end program
