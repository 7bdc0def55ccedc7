import subprocess
import sys
import zipfile
from pathlib import Path

from tests.support.process import COMMAND, environment


def test_the_wheel_carries_its_migrations_and_its_demo(tmp_path):
    build = [
        sys.executable,
        "-m",
        "build",
        "--wheel",
        "--no-isolation",
        "--outdir",
        tmp_path,
        Path(__file__).parents[2],
    ]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site")
    options = {
        "cwd": tmp_path / "site",
        "env": environment(),
        "stdin": subprocess.DEVNULL,
        "capture_output": True,
        "text": True,
        "check": True,
    }
    assert subprocess.run([sys.executable, "-c", "import bot; print(bot.__file__)"], **options).stdout.startswith(
        str(tmp_path)
    )
    assert "Resolved: shop/mailer" in subprocess.run([*COMMAND, "demo"], **options).stdout
