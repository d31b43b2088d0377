if(NOT CUBELET_FUZZ)
  return()
endif()

foreach(fuzzer brick_fuzzer turbo_fuzzer)
  add_executable(${fuzzer} brick_fuzzer.cpp)
  target_link_libraries(${fuzzer} PRIVATE cubelet_cpu PkgConfig::xxhash -fsanitize=fuzzer)
  target_include_directories(${fuzzer} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
endforeach()
target_compile_definitions(brick_fuzzer PRIVATE CUBELET_FIRST_BYTES="")
# Turbo bricks are the quickest to decode, so among the others they would get few of the runs.
target_compile_definitions(turbo_fuzzer PRIVATE [[CUBELET_FIRST_BYTES="CBLT\3\3"]])

add_executable(turbo_run_fuzzer turbo_run_fuzzer.cpp)
target_link_libraries(turbo_run_fuzzer PRIVATE run_twins -fsanitize=fuzzer)

add_executable(foreign_fuzzer foreign_fuzzer.cpp)
target_link_libraries(foreign_fuzzer PRIVATE cubelet_formats -fsanitize=fuzzer)

add_executable(npy_fuzzer npy_fuzzer.cpp)
target_link_libraries(npy_fuzzer PRIVATE cubelet_formats -fsanitize=fuzzer)

add_executable(packer_fuzzer packer_fuzzer.cpp)
target_link_libraries(packer_fuzzer PRIVATE cubelet_formats -fsanitize=fuzzer)

add_executable(policy_fuzzer policy_fuzzer.cpp)
target_link_libraries(policy_fuzzer PRIVATE cubelet_app -fsanitize=fuzzer)

add_executable(number_text_fuzzer number_text_fuzzer.cpp)
target_link_libraries(number_text_fuzzer PRIVATE cubelet_formats -fsanitize=fuzzer)

add_executable(settings_fuzzer settings_fuzzer.cpp)
target_link_libraries(settings_fuzzer PRIVATE cubelet_chunk -fsanitize=fuzzer)

add_executable(task_fuzzer task_fuzzer.cpp)
target_link_libraries(task_fuzzer PRIVATE cubelet_app -fsanitize=fuzzer)
