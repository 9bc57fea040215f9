"""Prints an experiment's runs as JSON, as MLflow's own client reads them, and downloads their artifacts.

Usage: read_mlflow.py URL EXPERIMENT FOLDER
"""

import json
import sys
from pathlib import Path

import mlflow

url, name, folder = sys.argv[1:]
mlflow.set_tracking_uri(url)
client = mlflow.MlflowClient()


def describe(run):
    run_id = run.info.run_id
    artifacts = Path(folder, run_id)
    artifacts.mkdir()
    for artifact in client.list_artifacts(run_id):
        client.download_artifacts(run_id, artifact.path, str(artifacts))
    parent = client.get_parent_run(run_id)
    return {
        "name": run.info.run_name,
        "status": run.info.status,
        "parent": parent and parent.info.run_name,
        "params": run.data.params,
        "tags": run.data.tags,
        "latest": run.data.metrics,
        "history": {
            key: sorted([point.step, point.value] for point in client.get_metric_history(run_id, key))
            for key in run.data.metrics
        },
        "artifacts": str(artifacts),
    }


runs = client.search_runs([client.get_experiment_by_name(name).experiment_id], order_by=["run_name"])
print(json.dumps([describe(run) for run in runs]))
