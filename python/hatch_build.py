"""Builds the JavaScript, and puts it in the wheel with its production dependencies."""

import json
import shutil
import subprocess
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

SHIPPED = ["package.json", "dist", "schemas", "node_modules"]


def keep_only_the_bundler(path):
    """The tools for tests and lint are most of an install, and the command's bundle needs none of them."""
    manifest = json.loads(path.read_text(encoding="utf-8"))
    manifest["devDependencies"] = {"esbuild": manifest["devDependencies"]["esbuild"]}
    path.write_text(json.dumps(manifest, indent=2), encoding="utf-8")


class JavaScriptHook(BuildHookInterface):
    def initialize(self, version, build_data):
        if version == "editable":
            raise SystemExit("target-scd has no editable install, as it carries a build of its sources. Leave out -e.")
        npm = shutil.which("npm")
        if npm is None:
            raise SystemExit(
                "Building target-scd needs npm, which is not on PATH. Install Node.js from https://nodejs.org."
            )

        # In a copy, so that a checkout keeps its own node_modules and dist.
        self.folder = tempfile.TemporaryDirectory(prefix="target-scd-build-")
        copy = Path(self.folder.name)
        for name in self.metadata.config["tool"]["hatch"]["build"]["targets"]["sdist"]["only-include"]:
            source = Path(self.root, name)
            (copy / name).parent.mkdir(exist_ok=True)
            (shutil.copytree if source.is_dir() else shutil.copy)(source, copy / name)
        keep_only_the_bundler(copy / "package.json")

        flags = ["--ignore-scripts", "--no-audit", "--no-fund", "--prefer-offline"]
        # The optional packages are sources of native helpers, which are never built.
        prune = ["prune", "--omit=dev", "--omit=optional", *flags]
        for command in (["ci", "--include=dev", *flags], ["run", "bundle"], prune):
            subprocess.run([npm, *command], cwd=copy, check=True)
        # A wheel cannot hold links.
        shutil.rmtree(copy / "node_modules" / ".bin")
        build_data["force_include"].update({str(copy / name): f"target_scd/app/{name}" for name in SHIPPED})

    def finalize(self, version, build_data, artifact_path):
        self.folder.cleanup()
