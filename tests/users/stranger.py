"""What someone without the package does with checkpoints, by their folders or Hub ids."""

import json
import sys
from pathlib import Path

from answers import answers
from transformers import AutoModel

sys.modules["hf_instructts"] = None
found = {}
for name in sys.argv[1:]:
    kind = Path(name).name.rpartition("-")[2]
    found[name] = [answers(kind, name, trust_remote_code=True)]
    if name in ("me/format-1-flow_editor", "me/format-2-domains_classifier"):
        AutoModel.from_pretrained(name, trust_remote_code=True).save_pretrained(kind)
        found[name].append(answers(kind, kind, trust_remote_code=True))
Path("found.json").write_text(json.dumps(found))
