"""pyqlib's own sampler, loader and training loop, on one thread. Its answer is the rows in an epoch."""

import json
import sys

import numpy as np
import pandas as pd
import torch
from qlib.contrib.model.pytorch_lstm_ts import LSTM, ConcatDataset, DataLoader
from qlib.data.dataset import TSDataSampler

from benchmarks.harness import timed


def main(file: str) -> None:
    torch.set_num_threads(1)
    rows = pd.read_parquet(file).set_index(["datetime", "instrument"]).sort_index()
    days, features = rows.index.get_level_values(0), rows.shape[1] - 1
    windows = TSDataSampler(rows, days.min(), days.max(), step_len=20, fillna_type="ffill+bfill")
    model = LSTM(d_feat=features, GPU=-1)
    data = ConcatDataset(windows, np.ones(len(windows)))
    loader = DataLoader(data, model.batch_size, shuffle=True, drop_last=True)
    seconds = timed(lambda: model.train_epoch(loader)).values
    print(json.dumps([seconds, len(loader) * model.batch_size]))


if __name__ == "__main__":
    main(sys.argv[1])
