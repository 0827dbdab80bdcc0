"""Tables that `stangen.design` makes."""

from unittest.mock import Mock

import numpy as np

import stangen


def test_a_design_keeps_the_order_of_its_levels():
    design = stangen.design(block=["pre", "post"], soa=[0.2, -0.1], trial=3).assign(
        y=np.sin(range(12))
    )
    names = stangen.Model("y ~ block + soa", design).priors["name"]
    assert list(names) == ["b_Intercept", "b_block[post]", "b_soa", "sigma"]


def test_a_model_on_a_design_keeps_its_priors_and_knows_its_file(tmp_path, monkeypatch):
    model = stangen.Model("y ~ x", {"y": [10.0, 300.0, 50.0, 70.0], "x": [1, 2, 3, 5]})
    path = tmp_path / "design.csv"
    stangen.design(x=6).to_csv(path, index=False)
    compiling = Mock(wraps=stangen.model.compile_model)
    monkeypatch.setattr(stangen.model, "compile_model", compiling)
    moved = model.with_data(path)
    assert compiling.call_count == 1
    assert moved.priors.equals(model.priors)
    assert moved.data_files == [path.resolve()]
    categorical = stangen.Model("y | categorical ~ x", path).with_levels({"y": ["a", "b", "c"]})
    assert categorical.data_files == [path.resolve()]
