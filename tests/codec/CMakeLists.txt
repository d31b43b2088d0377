cubelet_add_test(codec_tests SOURCES codec_test.cpp LIBRARIES cubelet_codec PkgConfig::xxhash)
