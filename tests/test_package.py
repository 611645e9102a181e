import ast
import subprocess
import sys
import zipfile

import pytest

from tests.support.shared import ROOT

PACKAGES = ("padding", "checkpoints", "sidecar")


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("padding", {"checkpoints", "sidecar", "torch"}),
        ("checkpoints", {"sidecar", "transformers", "laya"}),
        ("sidecar", {"transformers", "laya", "tests", "bench"}),
    ],
)
def test_imports_run_one_way(package, forbidden):
    imported = set()
    for path in (ROOT / package).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                imported |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                imported.add(node.module)
    assert not {name.partition(".")[0] for name in imported} & forbidden


def test_the_wheel_holds_every_file_of_the_packages_and_nothing_else(tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        shipped = {name for name in wheel.namelist() if ".dist-info/" not in name}
    files = (path for package in PACKAGES for path in (ROOT / package).rglob("[!.]*.*"))
    assert shipped == {path.relative_to(ROOT).as_posix() for path in files if path.suffix != ".pyc"}
