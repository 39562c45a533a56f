"""Outlier scores and incidents on recordings of a machine, each learnt in order with no settings.

    python -m benchmarks.faults FOLDER

FOLDER holds CSV files of sensors whose last column, `label`, is 1 during a fault. The ROC AUC
leaves out the first 400 rows. A fault is caught if any of its outliers is part of an incident.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from stream_algos import OUTLIER_THRESHOLD, DenStream
from stream_algos.denstream.trace import Trace

HEALTHY = 400


def measure(path):
    rows, model = pd.read_csv(path), DenStream()
    fault, model.trace = rows.pop("label").to_numpy(bool), Trace()
    scores = model.learn(rows).outlier_score
    (findings,) = model.trace.findings
    runs = findings["run"]
    odd, incidents = scores > OUTLIER_THRESHOLD, np.unique(runs[findings["incident"] == 1])
    caught = np.isin(incidents, runs[odd & fault])
    result = {"% healthy flagged": 100 * odd[~fault].mean(), "other incidents": (~caught).sum()}
    if fault.any():
        result["AUC"] = roc_auc_score(fault[HEALTHY:], scores[HEALTHY:])
        result |= {"% fault flagged": 100 * odd[fault].mean(), "caught": int(caught.any())}
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    paths = sorted(parser.parse_args().folder.glob("*.csv*"))
    table = pd.DataFrame(
        map(measure, paths), [path.name.split(".")[0] for path in paths], dtype=float
    )
    table.loc["mean of the faults"] = table.dropna().mean()
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
