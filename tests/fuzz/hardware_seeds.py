"""Writes hardware files into the folder that is named."""

import json
import sys
from pathlib import Path

Path(sys.argv[1], "small.json").write_text(json.dumps({"product": "QC-N", "ocm_size": "1MB"}))
