candor_find_libraries(ELFUTILS libdw libelf liblzma libzstd zlib)
candor_library(candor_elf
  SOURCES debug_file.cpp elf_file.cpp frame_ranges.cpp plt.cpp symbol_table.cpp zip_member.cpp
  LINKS candor_base ${ELFUTILS})
