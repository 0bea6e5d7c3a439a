#!/usr/bin/env python3
"""Measures the speed workloads, beside the yardsticks, and Devito and Deepwave where they are installed.

It prints rates and judges nothing. GPts/s is 1e9 cell updates a second, layers included.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

import rivals
from workloads import Workload, box, survey

ROOT = Path(__file__).resolve().parents[2]
NAMES = ["2d-4", "2d-8", "3d-4", "3d-8", "scalar-3d-8", "survey", "gradient", "collocated"]


def output_of(*words: object, folder: Path | None = None) -> str:
    done = subprocess.run([str(word) for word in words], capture_output=True, text=True, cwd=folder, check=False)
    if done.returncode:
        raise SystemExit(f"{words[0]} failed: {done.stderr[-600:]}")
    return done.stdout


class Bench:
    def __init__(self, settings: argparse.Namespace, folder: Path) -> None:
        self.settings, self.folder = settings, folder
        self.gpu = settings.backend == "cuda"

    def wavesmith(self, verb: str, script: Path, *words: object) -> None:
        flags = ["--backend", self.settings.backend, "--out", self.folder / "out"]
        output_of(self.settings.wavesmith, verb, script, *words, *flags)

    def run(self, script: Path, *words: object, verb: str = "run") -> tuple[dict[str, Any], float]:
        """The report and the whole command's seconds, of the faster of two runs. The first fills the cache."""
        results = []
        for _ in range(2):
            shutil.rmtree(self.folder / "out", ignore_errors=True)
            start = time.monotonic()
            self.wavesmith(verb, script, *words)
            results.append((json.loads((self.folder / "out/run.json").read_text()), time.monotonic() - start))
        return min(results, key=lambda result: result[1])

    def build_yardstick(self, name: str, *flags: str) -> Path | None:
        source = self.settings.yardsticks / name
        if not source.exists():
            return None
        compiler = ["nvcc", "-std=c++17", "-arch=native"] if self.gpu else ["gcc", "-march=native", "-fopenmp"]
        output_of(*compiler, "-O3", *flags, source, "-o", self.folder / "yardstick", "-lm")
        return self.folder / "yardstick"

    def show_yardstick(self, name: str, edge: int) -> None:
        sources = {"2d-4": "elastic2d_gpu.cu", "3d-4": "elastic3d_gpu.cu"} if self.gpu else {"2d-4": "elastic2d_cpu.c"}
        program = name in sources and self.build_yardstick(sources[name], *([] if self.gpu else [f"-DN={edge}"]))
        if not program:
            return
        best: dict[str, float] = {}
        for line in output_of(program).splitlines():
            if found := re.match(r"(two passes|wavefront|stream|order \d).* ([\d.]+) GPts/s", line):
                best[found[1]] = max(best.get(found[1], 0), float(found[2]))
        for label, rate in best.items():
            print(f"  {'yardstick, ' + label:26}{rate:9.3f} GPts/s  with no layers or points")

    def measure(self, name: str, work: Workload) -> None:
        def show(label: str, seconds: float | None, more: str = "") -> None:
            if seconds:
                print(f"  {label:26}{work.updates / seconds / 1e9:9.3f} GPts/s {seconds:8.3f} s  {more}", flush=True)

        script = work.write_script(self.folder)
        for tuned in [False, True] if self.settings.tune else [False]:
            if tuned:
                self.wavesmith("tune", script, "--budget", self.settings.tune)
            report, whole = self.run(script)
            more = f"{report['schedule']}; set-up {report['seconds']['setup']:.2f} s, whole command {whole:.2f} s"
            show("Wavesmith, " + ("tuned" if report["tuned"] else "default"), report["seconds"]["stepping"], more)
        if "yardsticks" in self.settings.against:
            self.show_yardstick(name, work.shape[0] + 40)
        if "devito" in self.settings.against and not self.gpu:
            show("Devito", rivals.devito_seconds(work))
        if "deepwave" in self.settings.against and (self.gpu or name == "survey"):
            show("Deepwave", rivals.deepwave_seconds(work, "cuda" if self.gpu else "cpu"))

    def measure_gradient(self) -> None:
        """Of the survey, at a smooth model."""
        work = self.workload("survey")
        forward, _ = self.run(work.write_script(self.folder))
        observed = (self.folder / "out").rename(self.folder / "observed")
        script = survey(self.settings.marmousi, len(work.sources), "smooth2").write_script(self.folder)
        report, whole = self.run(script, "--observed", observed, "--memory", "16GB", verb="gradient")
        seconds = report["seconds"]["stepping"]
        runs = seconds / forward["seconds"]["stepping"]
        print(f"  {'Wavesmith':26}{seconds:9.3f} s  {runs:.1f} forward runs; whole command {whole:.2f} s", flush=True)

    def measure_collocated(self) -> None:
        """Whole commands, output included."""
        script, size = ROOT / "examples/collocated2d.lua", f"size={7525 if self.gpu else 1505}"
        if self.settings.tune:
            self.wavesmith("tune", script, size, "--budget", self.settings.tune)
        report, whole = self.run(script, size)
        print(
            f"  {'Wavesmith':26}{whole:9.3f} s  {report['schedule']}; stepping {report['seconds']['stepping']:.2f} s",
            flush=True,
        )
        name = "tutorial_cuda.cu" if self.gpu else "tutorial_openmp.c"
        if "yardsticks" in self.settings.against and (program := self.build_yardstick(name)):
            start = time.monotonic()
            output_of(program, folder=self.folder)
            print(f"  {name:26}{time.monotonic() - start:9.3f} s")

    def workload(self, name: str) -> Workload:
        if name == "survey":
            return survey(self.settings.marmousi, self.settings.shots or (100 if self.gpu else 4))
        dimensions, order = int(name[-4]), int(name[-1])
        edge, steps = (
            {2: (7525, 2400), 3: (512, 240)}[dimensions] if self.gpu else {2: (4096, 240), 3: (256, 72)}[dimensions]
        )
        return box(dimensions, self.settings.edge or edge, order, steps, scalar=name.startswith("scalar"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=NAMES, metavar="WORKLOAD", help=", ".join(NAMES))
    parser.add_argument("--backend", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--tune", type=float, default=0, metavar="SECONDS", help="also tune each workload")
    parser.add_argument("--against", default="yardsticks,devito,deepwave", help="what to measure beside Wavesmith")
    parser.add_argument("--edge", type=int, help="cells a side, in place of the usual")
    parser.add_argument("--shots", type=int, help="of the survey, in place of the usual")
    parser.add_argument("--wavesmith", type=Path, default=ROOT / "build/wavesmith")
    parser.add_argument(
        "--marmousi", type=Path, default=ROOT.parent / "shared/data/marmousi2", help="the model's folder"
    )
    parser.add_argument(
        "--yardsticks", type=Path, default=ROOT.parent / "shared/yardsticks", help="their sources' folder"
    )
    settings = parser.parse_args()
    if unknown := set(settings.workloads) - set(NAMES):
        parser.error(f"no workload is called {unknown.pop()}")
    print(
        *(line for line in output_of(settings.wavesmith, "devices").splitlines() if re.match("CPU|GPU|  cores", line)),
        sep="\n",
    )
    for name in settings.workloads:
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(settings, Path(folder))
            if name == "collocated":
                bench.measure_collocated()
            elif name in ("survey", "gradient") and not settings.marmousi.is_dir():
                print("  skipped: name Marmousi's folder with --marmousi")
            elif name == "gradient":
                bench.measure_gradient()
            else:
                bench.measure(name, bench.workload(name))


if __name__ == "__main__":
    main()
