"""Prints, as JSON, what TensorBoard's own reader finds in a folder."""

import base64
import json
import sys

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.plugins.custom_scalar.layout_pb2 import Layout

events = EventAccumulator(sys.argv[1], size_guidance={"scalars": 0, "tensors": 0, "images": 0, "histograms": 0}).Reload()
tags = events.Tags()
scalars = {tag: [[it.step, it.value, it.wall_time] for it in events.Scalars(tag)] for tag in tags["scalars"]}
texts = {
    tag: [it.tensor_proto.string_val[0].decode() for it in events.Tensors(tag)]
    for tag in tags["tensors"]
    if events.SummaryMetadata(tag).plugin_data.plugin_name == "text"
}
images = {tag: [base64.b64encode(it.encoded_image_string).decode() for it in events.Images(tag)] for tag in tags["images"]}
histograms = {tag: [vars(it.histogram_value) for it in events.Histograms(tag)] for tag in tags["histograms"]}
charts = {}
if "custom_scalars__config__" in tags["tensors"]:
    layout = Layout.FromString(events.Tensors("custom_scalars__config__")[-1].tensor_proto.string_val[0])
    charts = {chart.title: list(chart.multiline.tag) for chart in layout.category[0].chart}
print(json.dumps({"scalars": scalars, "texts": texts, "images": images, "histograms": histograms, "charts": charts}))
