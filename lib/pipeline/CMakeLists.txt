add_library(cubelet_pipeline STATIC
  array_coding.cpp
  array_layout.cpp
  container.cpp
  context.cpp
  crew.cpp
  goal.cpp
  job.cpp
  layout.cpp
  level_bounds.cpp
  pass.cpp
  placement.cpp
  profile.cpp
  range_bound.cpp
  reshape.cpp
  result_buffer.cpp
  root_search.cpp
  sentinel_finder.cpp
  strided.cpp
  sweep.cpp
  thread_pool.cpp
  trials.cpp
  value_source.cpp
  volume_decoder.cpp
  volume_encoder.cpp
  work_shapes.cpp
  worker.cpp)
target_link_libraries(cubelet_pipeline
  PUBLIC cubelet_cpu cubelet_cuda cubelet_bitstream Threads::Threads
  PRIVATE fmt::fmt PkgConfig::xxhash)
