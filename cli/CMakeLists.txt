find_package(CLI11 REQUIRED)
add_subdirectory(collect)
add_subdirectory(analyze)
