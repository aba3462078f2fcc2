"""Does longer training slow a beta rat's reversal?"""

from statrat import Experiment, Phase
from statrat.agents import Animal, Beta, monte_carlo
from statrat.procedures import TMaze


def experiment(training: int = 144) -> Experiment:
    phases = [Phase("training", TMaze(trials=training)), Phase("reversal", TMaze(reverse=True, trials=48))]
    return Experiment(phases, Animal(Beta(reward=1.1, nonreward=1.32)), subjects=19)


if __name__ == "__main__":
    for training in (12, 48, 144):
        errors = monte_carlo(experiment(training), 10_000, seed=1).chose("right")[:, training:].sum(axis=1)
        print(f"{training:3} training trials: {errors.mean():.1f} errors in 48 reversal trials")
