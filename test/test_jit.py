import os
import shutil
import subprocess
import sys
from pathlib import Path

from kinect_rf import jit


def test_a_kernel_is_compiled_again_when_an_indirect_import_changes(tmp_path):
    package = tmp_path / "kinect_rf"
    package.mkdir()
    shutil.copy(jit.__file__, package)
    (package / "__init__.py").touch()
    (package / "derived.py").write_text("from kinect_rf import base\nVALUE = 2 * base.VALUE\n")
    (package / "user.py").write_text(
        "from kinect_rf.derived import VALUE\nfrom kinect_rf.jit import compile_kernel\n"
        "@compile_kernel()\ndef get_value():\n    return VALUE\n"
    )
    code = "from kinect_rf.user import get_value as f; print(f(), sum(f.stats.cache_hits.values()))"

    def run_with_constant(value):
        Path(package / "base.py").write_text(f"VALUE = {value}\n")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert list(map(run_with_constant, (1, 1, 4))) == [["2", "0"], ["2", "1"], ["8", "0"]]
