# Each folder may include only those before it.
add_subdirectory(base)
add_subdirectory(elf)
add_subdirectory(format)
