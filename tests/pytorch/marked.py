"""marked.py STEPS [SECONDS_OF_DATA [SECONDS_OF_WORK]]: a job with no PyTorch, which marks its own steps.

It prints "ready" after its tenth. With 0 steps it goes on until the file `stop` appears.
"""

import itertools
import os
import sys
import time

import stallmap_marks as marks

steps, for_data, for_work = int(sys.argv[1]), *map(float, [*sys.argv[2:], 0, 0][:2])
for step in range(steps) if steps else itertools.count():
    with marks.data():
        if for_data:
            time.sleep(for_data)
    if for_work:
        time.sleep(for_work)
    marks.step(8)
    if step == 10:
        print("ready", flush=True)
    if not steps and os.path.exists("stop"):
        break
print("done")
