if(CANDOR_STATIC)
  set(download_source download_none.cpp)
else()
  set(download_source download.cpp)
  candor_find_libraries(DEBUGINFOD libdebuginfod)
endif()
find_library(IBERTY iberty HINTS ${CMAKE_CXX_IMPLICIT_LINK_DIRECTORIES} REQUIRED)

# LLVM's disassemblers, linked statically: its shared library would slow the start of every report.
file(GLOB llvm_libraries /usr/lib/llvm-*/lib/libLLVMX86Disassembler.a)
list(TRANSFORM llvm_libraries REPLACE "lib/[^/]*$" bin OUTPUT_VARIABLE llvm_folders)
find_program(LLVM_CONFIG llvm-config HINTS ${llvm_folders} REQUIRED)
execute_process(COMMAND ${LLVM_CONFIG} --includedir OUTPUT_VARIABLE llvm_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
execute_process(COMMAND ${LLVM_CONFIG} --link-static --libfiles --system-libs
                        x86disassembler x86desc aarch64disassembler aarch64desc
                OUTPUT_VARIABLE llvm_libraries COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_libraries UNIX_COMMAND "${llvm_libraries}")
# Only other parts of LLVM use these.
list(FILTER llvm_libraries EXCLUDE REGEX "(xml2|z3)(\\.so)?$")

candor_library(candor_symbols
  SOURCES code_reader.cpp debug_info.cpp demangle.cpp disassembler.cpp dwarf_file.cpp function_names.cpp
          instruction_arm64.cpp instruction_x86.cpp module_files.cpp open_module.cpp roles.cpp scope_names.cpp
          split_units.cpp symbolizer.cpp ${download_source}
  LINKS candor_format ${DEBUGINFOD} ${IBERTY} ${llvm_libraries})
target_include_directories(candor_symbols SYSTEM PRIVATE ${llvm_headers})
target_link_options(candor_symbols INTERFACE -Wl,--as-needed,--gc-sections)
