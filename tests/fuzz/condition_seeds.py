"""Writes conditions and figures into the folder that is named."""

import sys
from pathlib import Path

TEXTS = [
    "fps >= 30 AND (power_mw < 1.5W OR NOT missed_deadlines = 0) -- note",
    "ocm_size BETWEEN '1MB' AND 4 MiB AND ext_rd_bw > 12.8 GB/s AND mac_utilization > 30%",
    """(model, tag) IN (('a', "b"), ('c''d', 5)) AND [model] NOT LIKE 'r%' ESCAPE 'x'""",
    "CASE WHEN fps > 1e3 THEN 0x10 ELSE max(-cycles, 2) END <> CAST(`fps` AS TEXT) COLLATE NOCASE",
    "id IN (SELECT run_id FROM regions r WHERE r.cycles > 5k) /* c */ AND process_node < 7nm",
    "created > '2026-01-31 14:30' AND notices ->> 0 IS NOT NULL AND missed_deadlines = 0",
    "fps / area_mm2 * iif(load > 1, 1/2, abs(cycles % 3))",
    "ocm-size",
]

for number, text in enumerate(TEXTS):
    Path(sys.argv[1], f"seed{number}").write_text(text)
