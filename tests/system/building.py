"""Builds a user's program against the library under test."""

from harness import BUILD, ROOT, need_tool, run

INCLUDE = f"-I{ROOT}/libproducer/include"
LIBRARY = [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lcorering"]


def build(folder, compiler, file, text, *flags, libraries=LIBRARY):
    """Compiles `text` as folder/file, with warnings as errors, and returns the output's path."""
    need_tool(compiler)
    source = folder / file
    source.write_text(text)
    output = source.with_suffix(".out")
    run(compiler, "-Wall", "-Wextra", "-Werror", INCLUDE, *flags, source, *libraries, "-o", output,
        cwd=folder)
    return output
