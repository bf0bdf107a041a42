! mpirun -n 2 late_barrier: rank 0 computes for half a second while rank 1 waits in MPI_Barrier. Each rank prints the
! seconds that it really spent there.
program late_barrier
  use mpi
  implicit none
  integer :: rank, error
  real :: first, latest
  double precision :: start
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call cpu_time(first)
  latest = first
  do while (rank == 0 .and. latest - first < 0.5)
    call cpu_time(latest)
  end do
  start = MPI_Wtime()
  call MPI_Barrier(MPI_COMM_WORLD, error)
  print '(I0, 1X, F8.6)', rank, MPI_Wtime() - start
  call MPI_Finalize(error)
end program
