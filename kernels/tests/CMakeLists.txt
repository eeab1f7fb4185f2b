find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
set(cases ${CMAKE_CURRENT_BINARY_DIR}/cases)

add_test(NAME write_cases COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/write_cases.py ${cases})
set_tests_properties(write_cases PROPERTIES
  FIXTURES_SETUP cases ENVIRONMENT PYTHONPATH=${PROJECT_SOURCE_DIR}/sdk)

function(add_cases_test name)
  add_test(NAME ${name} COMMAND ${ARGN} ${cases})
  set_tests_properties(${name} PROPERTIES FIXTURES_REQUIRED cases SKIP_RETURN_CODE 77)
endfunction()

# The kernels' own source on the CPU, where a read out of bounds ends the test.
set(sanitize -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all)
add_library(on_cpu STATIC launch_on_cpu.cpp)
target_compile_options(on_cpu PUBLIC ${sanitize} -fno-sanitize=vptr -O1)
target_link_options(on_cpu PUBLIC ${sanitize})

add_executable(sampler_cpu sampler_test.cpp)
target_link_libraries(sampler_cpu on_cpu)
add_cases_test(sampler_cpu sampler_cpu)

if(TARGET thenar_sampler)
  add_library(on_gpu INTERFACE)
  target_compile_definitions(on_gpu INTERFACE THENAR_ON_GPU)
  target_link_libraries(on_gpu INTERFACE CUDA::cudart_static)
  add_executable(sampler_gpu sampler_test.cpp)
  target_link_libraries(sampler_gpu thenar_sampler on_gpu)
  add_cases_test(sampler_gpu sampler_gpu)
endif()

if(TARGET thenar_plugin)
  add_library(plugin_on_cpu MODULE ../plugin/plugin.cpp)
  target_link_libraries(plugin_on_cpu on_cpu tensorrt_headers)
  foreach(place cpu gpu)
    add_executable(plugin_${place} plugin_test.cpp)
    target_link_libraries(plugin_${place} on_${place} tensorrt_headers ${CMAKE_DL_LIBS})
  endforeach()
  add_test(NAME plugin_interface COMMAND plugin_gpu $<TARGET_FILE:thenar_plugin>)
  add_cases_test(plugin_enqueue_cpu plugin_cpu $<TARGET_FILE:plugin_on_cpu>)
  add_cases_test(plugin_enqueue_gpu plugin_gpu $<TARGET_FILE:thenar_plugin>)
endif()
