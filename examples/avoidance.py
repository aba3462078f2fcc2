"""How many shocks do alpha and beta dogs take before they learn to avoid?"""

import polars as pl

from statrat import Experiment, Group
from statrat.agents import Alpha, Animal, Beta
from statrat.procedures import Shuttlebox

groups = [
    Group("alpha", Animal(Alpha(reward=0.8, nonreward=0.92, initial={"jump": 0}))),
    Group("beta", Animal(Beta(reward=1.2, nonreward=1.7, initial={"jump": 0.06}))),
]
experiment = Experiment(Shuttlebox(trials=25), groups=groups, subjects=60)

if __name__ == "__main__":
    data = experiment.run(seed=1)
    dogs = data.trials.group_by("group", "subject").agg(shocks=(~pl.col("reinforced")).sum())
    print(dogs.group_by("group").agg(mean=pl.mean("shocks"), sd=pl.std("shocks")).sort("group"))
