"""The freelancing experiment of the TSM paper, on MovieLens.

A viewer stands for a freelancer, a film for an employer, and each rating for one job. Ratings are
real, and serve for both sides. Salaries are generated, and capacities follow each one's past work.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

import osa
from experiments.command import Result, main
from osa.evaluation.metrics import freelancing_metrics
from osa.evaluation.splits import Split, k_fold, per_user
from osa.learning.ratings import Predictions, predict_ratings

COLUMNS = {"userId": "user", "movieId": "employer", "rating": "rating"}
FOLDS = 5
RANKS = (5, 10, 20, 30, 40, 50)
REGS = (0.05, 3, 10, 30)
MEAN_SALARY = 21.68  # as in the paper


def run(ratings: pd.DataFrame) -> Iterator[Result]:
    jobs = ratings.rename(columns=COLUMNS).reset_index(drop=True)
    salary = np.random.default_rng(0).lognormal(0, 0.8, len(jobs))
    salary *= MEAN_SALARY / salary.mean()
    jobs = jobs.assign(item=jobs.index, employer_rating=jobs["rating"], salary=salary)
    tables, errors = [], []
    for fold, split in enumerate(k_fold(jobs, FOLDS)):
        validation = per_user(split.train)
        reg = min(REGS, key=lambda reg: error(predicted(validation, 20, reg), validation.test))
        for rank in RANKS:
            predictions = predicted(split, rank, reg)
            tables.append(hires(predictions, split).reset_index().assign(rank=rank))
            errors.append((fold, reg, rank, error(predictions, split.test)))
    means = pd.concat(tables).groupby(["allocation", "rank"], sort=False, as_index=False).mean()
    means.loc[means["allocation"] == "Actual", "conversion_rate"] = np.nan  # 100 by definition
    title, curves = f"Means over {FOLDS} folds", ("conversion_rate", "total_surplus")
    yield Result("freelancing", title, means, "rank", "allocation", curves, (5, 20, 50))
    table = pd.DataFrame(errors, columns=["fold", "reg chosen on validation", "rank", "RMSE"])
    yield Result("ratings", "Error of the predicted ratings", table, "rank", printed=(20,))


def predicted(split: Split, rank: int, reg: float) -> Predictions:
    return predict_ratings(split.train, split.test["employer"], rank=rank, reg=reg)


def error(predictions: Predictions, jobs: pd.DataFrame) -> float:
    users, items = predictions.rating.users, predictions.rating.items
    rating = np.vecdot(users.reindex(jobs["user"]).to_numpy(), items.loc[jobs["item"]].to_numpy())
    return float(np.sqrt(((rating - jobs["rating"]) ** 2).mean()))


def hires(predictions: Predictions, split: Split) -> pd.DataFrame:
    """CF and TSM as printed, and again with nobody taking more than their usual share of jobs."""
    salary = split.test["salary"]
    capacity = np.ceil(split.train["user"].value_counts() / (FOLDS - 1))
    unlimited = osa.Freelancing(*predictions, salary)
    limited = osa.Freelancing(*predictions, salary, capacity)
    allocations = {
        "CF": best_rated(predictions, capacity * np.inf),
        "TSM": osa.solve(unlimited).allocation,
        "CF with capacities": best_rated(predictions, capacity),
        "TSM with capacities": osa.solve(limited).allocation,
    }
    return freelancing_metrics(allocations, split.test, unlimited)


def best_rated(predictions: Predictions, capacity: pd.Series) -> pd.DataFrame:
    """Jobs come in random order, and each goes to whoever would rate it highest and has room."""
    users = predictions.rating.users
    jobs = predictions.rating.items.sample(frac=1, random_state=0)
    room, full = capacity[users.index].to_numpy(copy=True), np.zeros(len(users))
    hired = []
    for ratings in (jobs.to_numpy() @ users.to_numpy().T)[: int(min(room.sum(), len(jobs)))]:
        best = (ratings + full).argmax()
        hired.append(best)
        room[best] -= 1
        full[best] = 0 if room[best] else -np.inf
    return pd.DataFrame(
        {"user": users.index[hired], "item": jobs.index[: len(hired)], "quantity": 1}
    )


if __name__ == "__main__":
    main(__doc__, list(COLUMNS), run)
