# Threads, memory and the choice of device, with a mock in place of the GPU.
cubelet_add_test(pipeline_tests
  SOURCES bricks_test.cpp device_choice_test.cpp memory_plan_test.cpp parts_test.cpp
          threads_test.cpp work_shapes_test.cpp
  LIBRARIES api_test_support)
