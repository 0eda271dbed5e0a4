import os
import threading
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.tree import DecisionTreeRegressor

import pycit
from pycit._base import warn
from pycit._parallel import fan_out

distributed = pytest.importorskip("distributed")

# The functions and classes that workers run are defined inside the tests, so they travel by value.


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with (
        distributed.LocalCluster(processes=True, **options) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture
def data():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(rng.normal(size=(300, 8)), columns=list("abcdefgh"))
    return data.assign(site=rng.choice(list("PQR"), 300), y=np.sin(data.a) + data.b + rng.normal(size=300))


def test_a_cluster_gives_the_local_results_exactly(client, data):
    tree = DecisionTreeRegressor(max_depth=3, max_features=1)
    matrix = np.random.default_rng(1).binomial(1, 0.05, size=(300, 1500)).astype(float)
    matrix[:200, 3] = np.nan  # tested alone
    wide = data.assign(**{f"m{j}": matrix[:, j] + data.a**2 * (j < 8) for j in range(4, 64)})

    def analyses(n_jobs):
        shared = {"rng": 1, "n_jobs": n_jobs}
        return [
            pycit.screen(data.assign(constant=1), "y", **shared).to_dict(),
            pycit.screen(wide, "y", **shared).to_dict(),
            pycit.screen(matrix, data.y, given=data[["a", "site"]], others=False, **shared).to_dict(),
            pycit.check_dag("a -> y <- b; c -> d -> e; site -> f", data, **shared).to_dict(),
            pycit.by_group("y ~ a | b + c", data=data, by="site", method="crt", **shared).to_dict(),
            pycit.compare("y ~ c | a + b", data=data, methods=["gcm", "rbpt"], **shared).to_dict(),
            pycit.gcm("y ~ c | a + b", data=data, learner=tree, **shared).to_dict(),
        ]

    with pytest.warns(pycit.PycitWarning, match="constant|missing values in 'x4'"):
        local = analyses(1)
        with joblib.parallel_config(backend="dask"):
            assert analyses(None) == local


def test_work_runs_on_the_workers_with_the_data_sent_once(client):
    sends = []

    class Counted:
        def __reduce__(self):
            sends.append(1)
            return np.asarray, (np.arange(10_000),)

    def work(item, numbers):
        warn(f"item {item}")
        inner = fan_out(lambda _: (os.getpid(), threading.get_ident()), range(3), n_jobs=None)
        return numbers[item], len(set(inner)), os.getpid()

    with joblib.parallel_config(backend="dask"), pytest.warns(pycit.PycitWarning) as caught:
        values, places, pids = zip(*fan_out(work, range(40), n_jobs=None, shared=(Counted(),)), strict=True)
    assert values == tuple(range(40)) and set(places) == {1} and os.getpid() not in pids
    assert len(sends) == 1
    assert [str(w.message) for w in caught if w.category is pycit.PycitWarning] == [f"item {i}" for i in range(40)]


def test_a_screen_survives_workers_lost_part_way(client, data, tmp_path):
    folder, parent = str(tmp_path), os.getpid()

    class Doomed(DecisionTreeRegressor):
        def fit(self, X, y):
            if os.getpid() != parent:
                log = Path(folder, str(distributed.get_worker().name))
                with log.open("a") as file:
                    file.write(".")
                if log.stat().st_size == 12:
                    os._exit(1)
            return super().fit(X, y)

    options = {"features": list("abcdefgh"), "learner": Doomed(max_depth=3, max_features=2), "rng": 2}
    local = pycit.screen(data, "y", n_jobs=1, **options)
    before = set(client.run(os.getpid).values())
    with joblib.parallel_config(backend="dask"):
        remote = pycit.screen(data, "y", **options)
    client.wait_for_workers(2)
    assert before - set(client.run(os.getpid).values())
    assert remote.to_dict() == local.to_dict()
