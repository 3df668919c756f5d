"""Lets pip build the package with make. It needs no other package, and so no network."""

import base64
import hashlib
import os
import re
import subprocess
import sysconfig
import tempfile
import zipfile
from pathlib import Path
from typing import Optional

Settings = Optional[dict[str, str]]

VERSION = re.findall(r"^VERSION := (.*)", Path("Makefile").read_text(), re.M)[0]
TAG = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
PACKAGE = "lib/python3/dist-packages/corering"
# The command makes the report.
PREFIX_FILES = ["bin/corering", "lib/libcorering-read.so.1", "lib/libcorering.so.1"]
METADATA = f"""Metadata-Version: 2.1
Name: corering
Version: {VERSION}
Summary: Read the traces of corering, a tracer for parallel programs
Requires-Python: >=3.9
Provides-Extra: pandas
Requires-Dist: pandas; extra == "pandas"
Provides-Extra: parquet
Requires-Dist: pyarrow>=15; extra == "parquet"
Provides-Extra: dask
Requires-Dist: dask[dataframe]; extra == "dask"
"""
WHEEL = f"Wheel-Version: 1.0\nGenerator: corering\nRoot-Is-Purelib: false\nTag: {TAG}\n"


def built_files(build: Path) -> dict[str, bytes]:
    built = {f"corering/prefix/{name}": build / name for name in PREFIX_FILES}
    built["corering/libcapsule.so"] = build / PACKAGE / "libcapsule.so"
    # make cannot take a blank in the name of a target, and the checkout's path may have one.
    folder = os.path.relpath(build) if Path.cwd() in build.parents else str(build)
    targets = [f"{folder}/{path.relative_to(build)}" for path in built.values()]
    subprocess.run(["make", "-s", f"-j{len(os.sched_getaffinity(0))}", f"BUILD={folder}", *targets],
                   check=True)
    sources = Path("python/corering")
    built.update({f"corering/{path.name}": path
                  for path in [*sources.glob("*.py"), sources / "py.typed"]})
    return {name: path.read_bytes() for name, path in sorted(built.items())}


def record_line(name: str, content: bytes) -> str:
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).rstrip(b"=").decode()
    return f"{name},sha256={digest},{len(content)}\n"


def build_wheel(wheel_directory: str, config_settings: Settings = None,
                metadata_directory: Optional[str] = None) -> str:
    """The setting `build` names a build folder to use in place of a fresh one."""
    with tempfile.TemporaryDirectory() as fresh:
        files = built_files(Path((config_settings or {}).get("build", fresh)).absolute())
    info = f"corering-{VERSION}.dist-info"
    files.update({f"{info}/METADATA": METADATA.encode(), f"{info}/WHEEL": WHEEL.encode()})
    record = "".join(record_line(*file) for file in files.items()) + f"{info}/RECORD,,\n"
    files[f"{info}/RECORD"] = record.encode()

    wheel = Path(wheel_directory, f"corering-{VERSION}-{TAG}.whl")
    with zipfile.ZipFile(wheel, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if "/bin/" in name else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return wheel.name
