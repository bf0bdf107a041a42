# Each folder may include only those before it.
add_subdirectory(symbols)
add_subdirectory(store)
add_subdirectory(ingest)
add_subdirectory(job)
add_subdirectory(query)
add_subdirectory(report)
add_subdirectory(export)
add_subdirectory(html)
