! Candor's markers for Fortran; markers.h describes them. Compile this and markers_fortran.c with the program.
module candor_markers
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int, c_null_char
  implicit none
  private
  public :: candor_region_begin, candor_region_end, candor_mark, candor_counter, candor_pause, candor_resume

  enum, bind(c)
    enumerator :: begin_event = 1, end_event, mark_event, counter_event, pause_event, resume_event
  end enum

  interface
    subroutine emit(kind, name, value) bind(c, name='candor_emit_for_fortran')
      import :: c_char, c_double, c_int
      integer(c_int), value :: kind
      character(kind=c_char), intent(in) :: name(*)
      real(c_double), value :: value
    end subroutine
  end interface

contains

  subroutine candor_region_begin(name)
    character(*), intent(in) :: name
    call emit(begin_event, trim(name)//c_null_char, 0.0_c_double)
  end subroutine

  subroutine candor_region_end()
    call emit(end_event, c_null_char, 0.0_c_double)
  end subroutine

  subroutine candor_mark(name)
    character(*), intent(in) :: name
    call emit(mark_event, trim(name)//c_null_char, 0.0_c_double)
  end subroutine

  subroutine candor_counter(name, value)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    call emit(counter_event, trim(name)//c_null_char, value)
  end subroutine

  subroutine candor_pause()
    call emit(pause_event, c_null_char, 0.0_c_double)
  end subroutine

  subroutine candor_resume()
    call emit(resume_event, c_null_char, 0.0_c_double)
  end subroutine

end module
