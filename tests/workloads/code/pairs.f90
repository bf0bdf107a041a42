! Pairs of loops: a compiler can vectorise the first of each, and a dependence keeps the second scalar.
subroutine axpy_free(y, x, a, n) bind(c)
  integer(8), value :: n
  real(8), value :: a
  real(8) :: y(n), x(n)
  integer(8) :: i
  do i = 1, n
    y(i) = y(i) + a * x(i)
  end do
end subroutine

subroutine axpy_chained(y, x, a, n) bind(c)
  integer(8), value :: n
  real(8), value :: a
  real(8) :: y(n), x(n)
  integer(8) :: i
  do i = 2, n
    y(i) = a * y(i - 1) + x(i)
  end do
end subroutine

subroutine stencil_free(new, old, rows, columns) bind(c)
  integer(8), value :: rows, columns
  real(4) :: new(rows, columns), old(rows, columns)
  integer(8) :: i, j
  do j = 2, columns - 1
    do i = 2, rows - 1
      new(i, j) = 0.25 * (old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1))
    end do
  end do
end subroutine

subroutine stencil_chained(grid, rows, columns) bind(c)
  integer(8), value :: rows, columns
  real(4) :: grid(rows, columns)
  integer(8) :: i, j
  do j = 2, columns - 1
    do i = 2, rows - 1
      grid(i, j) = 0.25 * (grid(i - 1, j) + grid(i + 1, j) + grid(i, j - 1) + grid(i, j + 1))
    end do
  end do
end subroutine
