# Builds with the Clang in PyPI's ziglang. This is the default on Windows, so that `pip install`
# needs no Visual Studio, and it is how Linux builds for Windows and macOS.
if(DEFINED ENV{CXX} AND NOT ZIG_TARGET)  # the user has chosen a compiler
  return()
endif()

# With no target, Zig would use every instruction that the building machine has.
set(ZIG_TARGET x86_64-windows-gnu CACHE STRING "What Zig builds for")
if(NOT ZIG)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -X utf8 -c "import ziglang; print(ziglang.__path__[0])"
    OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ENCODING UTF8
    COMMAND_ERROR_IS_FATAL ANY)
  file(TO_CMAKE_PATH "${folder}/zig" ZIG)
  if(CMAKE_HOST_WIN32)
    string(APPEND ZIG .exe)
  endif()
endif()
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES ZIG ZIG_TARGET)

set(CMAKE_C_COMPILER "${ZIG}" cc -target ${ZIG_TARGET})
set(CMAKE_CXX_COMPILER "${ZIG}" c++ -target ${ZIG_TARGET})
set(CMAKE_RC_COMPILER "${ZIG}")  # CMake wants one, and nothing uses it
set(CMAKE_AR "${ZIG}" CACHE FILEPATH "" FORCE)
# If CMake's trials were linked, Zig would spend minutes on a second, unoptimised C++ library.
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
foreach(language C CXX)
  set(CMAKE_${language}_COMPILER_ID_FLAGS_ALWAYS -c)
  set(CMAKE_${language}_CREATE_STATIC_LIBRARY "<CMAKE_AR> ar rcs <TARGET> <OBJECTS>")
endforeach()
