# Names every missing library at once, which matters most to someone who only typed `pip install`.
# Each folder still finds what it links.
function(cubelet_require_libraries)
  set(missing "")
  find_package(PkgConfig QUIET)
  if(NOT PKG_CONFIG_FOUND)
    list(APPEND missing pkg-config)
  endif()
  foreach(pair blosc:libblosc-dev libdeflate:libdeflate-dev liblz4:liblz4-dev liblzf:liblzf-dev
               libtiff-4:libtiff-dev stb:libstb-dev
               tomlplusplus:libtomlplusplus-dev libxxhash:libxxhash-dev libzstd:libzstd-dev
               zlib:zlib1g-dev)
    string(REPLACE ":" ";" pair ${pair})
    list(POP_FRONT pair name)
    pkg_check_modules(has_${name} QUIET ${name})
    if(NOT has_${name}_FOUND)
      list(APPEND missing ${pair})
    endif()
  endforeach()
  foreach(pair cxxopts:libcxxopts-dev fmt:libfmt-dev HDF5:libhdf5-dev
               hwy:libhwy-dev PNG:libpng-dev nlohmann_json:nlohmann-json3-dev)
    string(REPLACE ":" ";" pair ${pair})
    list(POP_FRONT pair name)
    find_package(${name} QUIET)
    if(NOT ${name}_FOUND)
      list(APPEND missing ${pair})
    endif()
  endforeach()
  if(missing)
    list(JOIN missing " " missing)
    message(FATAL_ERROR "cubelet cannot be built without some libraries. On Debian or Ubuntu, run:\n"
                        "  sudo apt-get install ${missing}\n")
  endif()
endfunction()

cubelet_require_libraries()
