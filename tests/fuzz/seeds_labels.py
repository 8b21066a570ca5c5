"""Writes the seeds of fuzz_labels into the folder that it is given."""

import sys
from pathlib import Path

TEXTS = [
    "4\n0\n2\n",
    "label\r\n\r\n1.0\r\n2.000e+00\r\n3",
    "a b.png 7\ncat/1.png\t0\ncat/é.jpg 12\n",
    'file,class,\r"./a b.png","7",\r1.png;0\rcat\\é.jpg, 1\r,,\r',
]

for index, text in enumerate(TEXTS):
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        (Path(sys.argv[1]) / f"{index}_{encoding}").write_bytes(text.encode(encoding))
