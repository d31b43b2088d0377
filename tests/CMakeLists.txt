include(GoogleTest)

# More would only make the tests slower to build.
add_compile_options($<$<CONFIG:Release>:-O1>)

# cubelet_add_test(NAME SOURCES ... LIBRARIES ...) makes the GoogleTest program <build>/NAME. Its
# tests carry NAME as their CTest label.
function(cubelet_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  if(NOT DEFINED CMAKE_UNITY_BUILD)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON)
  endif()
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES} GTest::gmock GTest::gtest_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
                       PROPERTIES LABELS ${name})
endfunction()

foreach(part base codec cpu cuda turbo pyramid guards api pipeline conformance formats app fuzz)
  add_subdirectory(${part})
endforeach()
