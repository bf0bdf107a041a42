add_executable(generate generate.cpp)
target_link_libraries(generate PRIVATE candor_storage)
candor_settings(generate)
target_compile_options(generate PRIVATE -O2)
