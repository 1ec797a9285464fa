"""Finds the machine's devices and tools, and the environment in which each device opens."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from kit import processes
from kit.judges import findings_in
from kit.steps import Json

BACKENDS = ("cuda", "hip", "opencl", "vulkan")  # The first that opens has the first turn.


@dataclass
class Device:
    name: str
    description: str = ""  # Or why it does not open.
    opens: bool = False
    is_gpu: bool = False
    environment: dict[str, str] = field(default_factory=dict)

    @property
    def backend(self) -> str:
        return self.name.split(":")[0]

    def record(self) -> Json:
        return {key: getattr(self, key) for key in ("name", "description", "opens", "is_gpu")}


def find_tool(name: str) -> str | None:
    roots = [os.environ.get(key) for key in ("CUDA_HOME", "CUDA_PATH")] + ["/usr/local/cuda"]
    folders = [os.environ.get("PATH", ""), *(f"{root}/bin" for root in roots if root)]
    return shutil.which(name, path=os.pathsep.join(folders))


def with_libraries(environment: dict[str, str], *folders: Path) -> dict[str, str]:
    known = environment.get("LD_LIBRARY_PATH")
    path = [*map(str, folders), *([known] if known else [])]
    return environment | {"LD_LIBRARY_PATH": os.pathsep.join(path)}


def announce(library: str, folder: Path) -> str:
    """Writes a manifest that both Vulkan's and EGL's loaders take."""
    driver = {"library_path": library, "api_version": "1.3.0"}
    manifest = folder / f"{library}.json"
    manifest.write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))
    return str(manifest)


def environments_for(name: str, kit: Path, work: Path) -> Iterator[dict[str, str]]:
    """The machine's own first. The others supply what an image with a GPU often lacks."""
    # A stray switch of Sarek's would change what is measured.
    plain = {key: value for key, value in os.environ.items() if not key.startswith("SAREK_")}
    plain |= {"SAREK_DEVICE": name, "SAREK_CACHE_DIR": str(work / "cache")}
    plain = with_libraries(plain, kit / "lib")
    yield plain
    if name.startswith("cuda"):
        nvcc = find_tool("nvcc")
        toolkit = [Path(nvcc).resolve().parent.parent] if nvcc else []
        wheels = [path for folder in sys.path for path in Path(folder).glob("nvidia/*")]
        for root in toolkit + wheels:
            for folder in {path.parent for path in root.glob("lib*/libnvrtc.so.*")}:
                yield with_libraries(plain, folder)
        return
    # NVIDIA's drivers may be mounted without the files that announce them to the loaders.
    announced = work / f"drivers-of-{name}"
    announced.mkdir(exist_ok=True)
    for loaders in (plain, with_libraries(plain, kit / "lib/loaders")):
        if loaders is not plain:
            yield loaders
        if name.startswith("opencl"):
            (announced / "nvidia.icd").write_text("libnvidia-opencl.so.1\n")
            yield loaders | {"OCL_ICD_VENDORS": f"{announced}/"}
        if name.startswith("vulkan"):
            egl = {"__EGL_VENDOR_LIBRARY_FILENAMES": announce("libEGL_nvidia.so.0", announced)}
            for library in ("libGLX_nvidia.so.0", "libEGL_nvidia.so.0"):
                manifest = announce(library, announced)
                yield loaders | egl | {"VK_DRIVER_FILES": manifest, "VK_ICD_FILENAMES": manifest}


def open_device(name: str, kit: Path, work: Path, takes_any: bool) -> Device:
    """The first environment that gives a GPU wins, or with `takes_any` the first that opens."""
    attempts = []
    for environment in environments_for(name, kit, work):
        outcome = processes.run([str(kit / "bin/sarek_ways")], environment, 40)
        said = {key: value for line in findings_in(outcome.output) for key, value in line.items()}
        description = said.get("description") or said.get("problem") or outcome.excerpt(2000)
        # The doubles of the drivers claim to be GPUs, so that Sarek treats them as such.
        is_gpu = bool(said.get("is_gpu")) and "test double" not in description
        device = Device(name, description or "no answer", "device" in said, is_gpu, environment)
        if device.is_gpu or (device.opens and takes_any):
            return device
        attempts.append(device)
        if outcome.code is None:
            break  # A driver that hangs would do so again.
    if opened := [device for device in attempts if device.opens]:
        return opened[0]
    return Device(name, "; ".join(dict.fromkeys(device.description for device in attempts)))


def describe_machine() -> Json:
    facts: Json = {"system": " ".join(os.uname()[:1] + os.uname()[2:])}
    facts["cores"] = len(os.sched_getaffinity(0))
    query = "--query-gpu=name,driver_version,memory.total,clocks.max.sm,power.limit"
    for tool, *options in (
        ("nvcc", "--version"),
        ("compute-sanitizer", "--version"),
        ("nvidia-smi", query, "--format=csv"),
    ):
        path = find_tool(tool)
        facts[tool] = path and processes.run([path, *options], os.environ, 10).excerpt(2000).strip()
    return facts
