cubelet_add_test(bitstream_tests SOURCES bitstream_test.cpp LIBRARIES cubelet_bitstream PkgConfig::xxhash)
