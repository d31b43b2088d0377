find_package(ZLIB REQUIRED)
cubelet_add_test(formats_test
  SOURCES formats_test.cpp large_pages_test.cpp packing_test.cpp zlib_stream_test.cpp
  LIBRARIES cubelet_formats cubelet_hdf5_headers ZLIB::ZLIB)
cubelet_add_test(chunk_test
  SOURCES chunk_test.cpp ${PROJECT_SOURCE_DIR}/formats/hdf5_filter/chunk_cache.cpp
          ${PROJECT_SOURCE_DIR}/formats/hdf5_filter/decoded_chunk.cpp
  LIBRARIES cubelet_chunk PkgConfig::xxhash ${CMAKE_DL_LIBS})
cubelet_add_test(system_calls_test SOURCES system_calls_test.cpp LIBRARIES cubelet_formats)
target_link_options(system_calls_test PRIVATE
                    LINKER:--wrap=pread,--wrap=pwrite,--wrap=fsync,--wrap=renameat2)
