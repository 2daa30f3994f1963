"""Compiles the hot modules with mypyc. Without a compiler, the same source is interpreted."""

import gc
import os
import tempfile
import tomllib
from glob import glob
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import BaseError, CCompilerError

# Debug information and -O2 would each double the time of a build. Of what -O2 adds, inlining gains
# the most, and hidden symbols allow it.
COMPILER_FLAGS = ["-g0", "-w", "-finline-functions", "-fvisibility=hidden", "-fno-plt"]
# The library that every Redis command spends most of its time in.
WORTH_O2 = "miniservers_redis_engine"


def libraries():
    """The source files of each shared library, with its name."""
    table = tomllib.loads(Path("pyproject.toml").read_text())["tool"]["miniservers"]["compiled"]
    for name, patterns in table.items():
        files = set()
        for pattern in patterns:
            found = set(glob(f"{pattern.removeprefix('!')}.py", recursive=True))
            assert found, f"{pattern} matches no module"
            files = files - found if pattern.startswith("!") else files | found
        yield sorted(file for file in files if not file.endswith("__.py")), f"miniservers_{name}"


class BuildWithMypyc(build_ext):
    """Calls mypyc only now, since pip runs this file several times just to read metadata."""

    def run(self):
        if self.editable_mode or os.environ.get("MINISERVERS_INTERPRETED"):
            self.extensions = []
        else:
            super().run()

    def build_extensions(self):
        self.extensions = []
        if not self.has_compiler():
            self.warn("no C compiler or no Python headers: miniservers will run interpreted")
            return
        from mypyc.build import mypycify

        gc.disable()  # mypyc builds a large graph and frees little of it.
        groups = list(libraries())
        # Libraries that only run time needs are not installed here, so they have no types.
        flags = ["--config-file=", "--ignore-missing-imports"]
        sources = [file for files, _ in groups for file in files]
        extensions = mypycify([*flags, *sources], opt_level="1", separate=groups)
        for extension in extensions:
            level = ["-O2"] if extension.name.startswith(WORTH_O2) else []
            extension.extra_compile_args = [*extension.extra_compile_args, *COMPILER_FLAGS, *level]
        self.distribution.ext_modules = extensions
        builder = build_ext(self.distribution)
        builder.build_lib, builder.build_temp = self.build_lib, self.build_temp
        builder.parallel = os.cpu_count()
        builder.ensure_finalized()
        builder.run()

    def has_compiler(self):
        with tempfile.TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except (BaseError, CCompilerError):
                return False
        return True


# The stand-in makes setuptools run `build_ext` and tag the wheel for this platform.
setup(ext_modules=[Extension("stand_in", [])], cmdclass={"build_ext": BuildWithMypyc})
