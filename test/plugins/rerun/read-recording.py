"""Prints, as JSON, what Rerun's own reader finds in a recording: {entity: {column: [cell, ...]}}."""

import json
import sys

from rerun.recording import load_recording

path, *entities = sys.argv[1:]
found = {entity: {} for entity in entities}
for chunk in load_recording(path).chunks():
    if chunk.entity_path in found:
        batch = chunk.to_record_batch()
        for name in {"step", "Scalars:scalars", "Image:buffer", "BarChart:values"} & set(batch.schema.names):
            found[chunk.entity_path].setdefault(name, []).extend(batch[name].to_pylist())
print(json.dumps(found))
