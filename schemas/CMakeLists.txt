candor_find_libraries(LIBRARIES capnp libdw libelf liblz4 libxxhash liblzma zlib)
set(FMT $<IF:$<BOOL:${CANDOR_STATIC}>,fmt::fmt-header-only,fmt::fmt>)
find_program(CAPNP_TOOL capnp REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/recording.capnp.c++ ${generated}/recording.capnp.h
  COMMAND ${CMAKE_COMMAND} -E make_directory ${generated}
  COMMAND ${CAPNP_TOOL} compile -oc++:${generated} --src-prefix=${CMAKE_CURRENT_SOURCE_DIR}
          ${CMAKE_CURRENT_SOURCE_DIR}/recording.capnp
  DEPENDS recording.capnp)
set_source_files_properties(${generated}/recording.capnp.c++
  PROPERTIES COMPILE_OPTIONS "-include;${CMAKE_CURRENT_SOURCE_DIR}/capnp_prelude.h")

candor_library(candor_schemas
  SOURCES ${generated}/recording.capnp.c++
          causes.cpp chunk_reader.cpp chunk_writer.cpp columns.cpp elf_debug_file.cpp elf_file.cpp
          elf_frame_ranges.cpp elf_plt.cpp elf_symbols.cpp envelope.cpp file.cpp launcher.cpp layout.cpp metadata.cpp
          packed.cpp text.cpp trace.cpp units.cpp
  LINKS ${FMT} ${LIBRARIES} Threads::Threads)
target_include_directories(candor_schemas SYSTEM PRIVATE ${generated})
