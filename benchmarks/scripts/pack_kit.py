#!/usr/bin/env python3
"""Packs the GPU kit from a build, as BUILD/kit and BUILD/sarek-kit.tar.gz."""

import argparse
import re
import shutil
import subprocess
from pathlib import Path

from kit import applications, by_hand, programs

SCRIPTS = Path(__file__).resolve().parent
BENCHMARKS = SCRIPTS.parent
TOOLS = ("sarek", "sarek_conformance", "sarek_sequences", "sarek_ways")
MOST_BYTES = 60_000_000
# These must be the machine's own, because its drivers are built against them.
SYSTEM_LIBRARIES = re.compile(r"(libc|libm|libdl|libpthread|librt|libstdc\+\+|libgcc_s|ld-.*)\.so")
# Used only where the machine's own give no GPU. NVIDIA's Vulkan driver needs the last two.
LOADERS = ("libOpenCL.so.1", "libvulkan.so.1", "libEGL.so.1", "libGLdispatch.so.0")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def pack_binaries(build: Path, kit: Path) -> None:
    (kit / "bin").mkdir()
    (kit / "lib/loaders").mkdir(parents=True)
    libraries: dict[str, str] = {}
    for tool in TOOLS:
        output_of("strip", "-o", kit / "bin" / tool, build / "bin" / tool)
        libraries |= dict(
            re.findall(r"(\S+) => (/.*) \(0x", output_of("ldd", build / "bin" / tool))
        )
    for name, path in libraries.items():
        if not SYSTEM_LIBRARIES.match(Path(name).name):
            output_of("strip", "-o", kit / "lib" / name, path)
    known = dict(re.findall(r"(\S+) \(.*64.*\) => (.*)", output_of("/sbin/ldconfig", "-p")))
    for name in LOADERS:
        if name in known:
            shutil.copy(known[name], kit / "lib/loaders" / name)


def pack_programs(build: Path, kit: Path) -> None:
    """Each at its own size under full/, and at a small one under small/."""
    full, small = kit / "programs/full", kit / "programs/small"
    for folder in (full, small):
        shutil.copytree(BENCHMARKS / "workloads", folder)
        for source in ("cavity.cu", "llm.cu", "by_hand/cavity.cu", "by_hand/llm.cu"):
            shutil.copy(BENCHMARKS / "applications" / source, folder / source)
    for file in small.rglob("*.json"):
        programs.write(file, programs.shrink(file.stem, programs.read(file)))
    for name, arguments, folders in (
        ("llm", ["llm"], [full]),
        ("llm", ["llm", "--layers", "1"], [small]),
        ("cavity_64", ["cavity", "--sizes", "64"], [full, small]),
        ("cavity_512", ["cavity", "--sizes", "512"], [full]),
        ("cavity_2048", ["cavity", "--sizes", "2048"], [full]),
    ):
        captured = applications.capture(build / "bin/sarek_applications", arguments)
        program = applications.as_program(captured, f"{arguments[0]}.cu")
        if folders == [small]:
            program = programs.shrink(name, program)
        for folder in folders:
            programs.write(folder / f"{name}.json", program)
            programs.write(folder / "by_hand" / f"{name}.json", by_hand.fuse(program))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    build = parser.parse_args().build.resolve()
    kit, archive = build / "kit", build / "sarek-kit.tar.gz"
    shutil.rmtree(kit, ignore_errors=True)
    shutil.copytree(SCRIPTS / "kit", kit / "kit", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(SCRIPTS / "run_kit.py", kit / "run")
    describe = ["git", "-C", str(SCRIPTS), "describe", "--always", "--dirty"]
    commit = subprocess.run(describe, capture_output=True, text=True).stdout
    (kit / "version").write_text(output_of(build / "bin/sarek", "--version") + commit)
    pack_binaries(build, kit)
    pack_programs(build, kit)
    output_of("tar", "--owner=0", "--group=0", "-czf", archive, "-C", build, "kit")
    size = archive.stat().st_size
    if size > MOST_BYTES:
        raise SystemExit(f"{archive} has {size / 1e6:.1f} MB, and may have {MOST_BYTES / 1e6:.0f}")
    print(f"==> {archive} has {size / 1e6:.1f} MB. Unpack it beside the GPU, and start kit/run")


if __name__ == "__main__":
    main()
