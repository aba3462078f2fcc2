"""A run's tables as arrays with a row for each subject or trial."""

import numpy as np
import polars as pl


def by_subject(data, expression, table="trials"):
    rows = getattr(data, table).group_by("subject", maintain_order=True).agg(value=expression)
    return np.array(rows["value"].to_list())


def chose(data, option):
    return by_subject(data, pl.col("choice") == option)


def times(data, event):
    return data.events.filter(pl.col("event") == event)["time"].to_numpy()


def cycles(data, bins=6):
    """The trials table, with head entries a second in equal parts of each trial's interval."""
    keys = ["subject", "session", "trial"]
    part = (pl.col("time") - pl.col("start")) / pl.col("interval") * bins
    counts = (
        data.events.filter(pl.col("event") == "head_entry")
        .join(data.trials.select(*keys, "start", "interval"), on=keys)
        .group_by(keys)
        .agg((part.floor() == i).sum().alias(f"rate_{i}") for i in range(bins))
    )
    table = data.trials.join(counts, on=keys, how="left", maintain_order="left")
    return table.with_columns(pl.col("^rate_.*$").fill_null(0) * bins / pl.col("interval"))


def rates(table, *conditions, **equal):
    """The rates of the chosen cycles: a row for each, and a column for each part."""
    return table.filter(True, *conditions, **equal).select("^rate_.*$").to_numpy()
