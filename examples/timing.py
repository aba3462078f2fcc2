"""Do a packet rat's response gradients superpose on relative time?"""

import polars as pl

from statrat import Experiment, Phase
from statrat.agents import Packet
from statrat.procedures import MultipleFI

experiment = Experiment(Phase("acquisition", MultipleFI(), sessions=20), Packet(), subjects=3)

if __name__ == "__main__":
    data = experiment.run(seed=1)
    cycles = data.trials.filter(pl.col("session") > 10).with_columns(cycles=pl.len().over("interval"))
    entries = data.events.filter(event="head_entry").join(cycles, on=["subject", "session", "trial"])
    sixth = (6 * (pl.col("time") - pl.col("start")) // pl.col("interval")).cast(int) + 1
    per_minute = (360 / pl.col("interval") / pl.col("cycles")).sum().round(1)
    rates = entries.group_by("interval", sixth=sixth).agg(rate=per_minute).filter(pl.col("sixth") <= 6)
    print(rates.sort("interval", "sixth").pivot("interval", index="sixth", values="rate"))
