import os
import subprocess
import sys

PROGRAM = """
import resource
from pusu.base.allocator import reusing_freed_memory

def page_faults():
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    for _ in range(50):
        b"x" * (1 << 20)
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before

with reusing_freed_memory():
    with reusing_freed_memory():
        pass
    print(page_faults())
print(page_faults())
"""


def test_a_task_reuses_freed_memory_and_then_the_worker_has_its_own_settings():
    as_on_a_worker = os.environ | {"MALLOC_TRIM_THRESHOLD_": "65536"}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=as_on_a_worker, capture_output=True, check=True)
    during, after = map(int, done.stdout.split())
    assert 10 * during < after or sys.platform != "linux"
