"""Runs make and CMake as someone who installs the product would."""

import os
import re

from harness import BUILD, ROOT, need_tool, run

VERSION = re.search(r"^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
CMAKE_PROJECT = """cmake_minimum_required(VERSION 3.16)
project(app C CXX)
set(CMAKE_CXX_STANDARD 11)
find_package(corering 1.0 REQUIRED)
file(READ "${corering_FORTRAN_MODULE_SOURCE}" module)
add_executable(app app.c)
target_link_libraries(app PRIVATE corering::corering)
add_executable(disabled app.cpp)
target_link_libraries(disabled PRIVATE corering::disabled)
"""


def make(*arguments, env=(), **options):
    """In the checkout. It installs the build under test as it is, and never rebuilds it."""
    outer = {key: value for key, value in os.environ.items()
             if not key.startswith("MAKE") and key != "DESTDIR"}
    return run("make", "-s", "-C", ROOT, "--assume-old=all",
               f"BUILD={os.path.relpath(BUILD, ROOT)}", *arguments,
               env=outer | dict(env), **options)


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*")}


def cmake_build(folder, source, *definitions, **options):
    """Builds the source as C with the library, and as C++ without."""
    need_tool("cmake")
    (folder / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    for name in "app.c", "app.cpp":
        (folder / name).write_text(source)
    run("cmake", "-S", folder, "-B", folder / "cmake", *definitions, **options)
    run("cmake", "--build", folder / "cmake", **options)
    return folder / "cmake/app", folder / "cmake/disabled"
