program story
  use candor_markers
  integer :: i
  do i = 1, 3
    call candor_region_begin('fortran   ')
    call candor_counter('i', dble(i))
    call candor_region_end()
  end do
end program
