"""Prints, as JSON, what TensorBoard's own reader finds in a folder."""

import json
import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

events = EventAccumulator(sys.argv[1], size_guidance={"scalars": 0, "tensors": 0}).Reload()
tags = events.Tags()
scalars = {tag: [[it.step, it.value, it.wall_time] for it in events.Scalars(tag)] for tag in tags["scalars"]}
texts = {
    tag: [it.tensor_proto.string_val[0].decode() for it in events.Tensors(tag)]
    for tag in tags["tensors"]
    if events.SummaryMetadata(tag).plugin_data.plugin_name == "text"
}
print(json.dumps({"scalars": scalars, "texts": texts}))
