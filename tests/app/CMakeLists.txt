cubelet_add_test(app_test SOURCES app_test.cpp lookahead_test.cpp LIBRARIES cubelet_app)

add_library(faults MODULE faults.cpp)
target_link_libraries(faults PRIVATE ${CMAKE_DL_LIBS})
set_target_properties(faults PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

# Debian's h5py, netCDF4 and xarray belong to the system's Python.
find_program(CUBELET_TEST_PYTHON python3 HINTS /usr/bin REQUIRED)
foreach(topic archive arrays batches bench_preview bounds bricks choosing command_line complex damage
              guards histories kept_values large_files meaning metadata only_copies ordinary
              outputs parts plugin portable released speeds strict virtual vouching whole_files
              workers foreign)
  set(tests ${CMAKE_CURRENT_SOURCE_DIR}/${topic})
  if(NOT IS_DIRECTORY ${tests})
    set(tests ${CMAKE_CURRENT_SOURCE_DIR}/test_${topic}.py)
  endif()
  add_test(NAME program.${topic}
           COMMAND ${CUBELET_TEST_PYTHON} -B -m pytest -q -rs -p no:cacheprovider ${tests})
  set_tests_properties(
    program.${topic}
    PROPERTIES LABELS program
               SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped"
               ENVIRONMENT "CUBELET=$<TARGET_FILE:cubelet>;CUBELET_SANITIZE=${CUBELET_SANITIZE}")
endforeach()
