import numpy as np
import pytest
from click.testing import CliRunner

from pgent_assets.cli.ranker import train
from pgent_lib.core.errors import PgentError
from pgent_lib.learning import network
from pgent_lib.learning.fitting import fit_ensemble, fit_network
from pgent_lib.learning.network import shapes
from pgent_lib.matching.ranker.candidates import Layout
from pgent_lib.matching.ranker.evidence import KINDS
from pgent_lib.matching.ranker.weights import _FORMAT_1, Weights, load_weights
from pgent_lib.matching.training import RANKER
from pgent_lib.matching.training_data import Examples, city_examples, concat_examples, read_city
from pgent_lib.settings import BUILT_IN_WEIGHTS
from pgent_lib.synthetic import make_city

LAYOUT = Layout()


def chances(weights, examples):
    features, context = (np.ascontiguousarray(np.moveaxis(array, 0, -1)) for array in examples[:2])
    hidden = network.hidden_units(weights.arrays, features, context)
    return network.probability(network.logits(weights.arrays["output"], hidden)).T


def planted(seed, size):
    """Noise, but for one feature whose lowest value marks the hit, and only in posts where one context is high."""
    rng = np.random.default_rng(seed)
    features = rng.normal(0, 5, (size, 36, 8)).astype(np.float32)
    context = rng.normal(3, 2, (size, 20)).astype(np.float32)
    hits = (features[:, 7] == features[:, 7].min(axis=1, keepdims=True)) & (context[:, [2]] > 3)
    return Examples(features, context, hits, np.ones_like(hits))


def test_training_learns_a_planted_signal():
    unseen = planted(1, 2000)
    learnt, findable = (
        chances(Weights(LAYOUT, fit_network(planted(0, 14_000), RANKER._replace(epochs=6))), unseen),
        unseen.hits.any(axis=1),
    )
    assert (learnt.argmax(axis=1) == unseen.hits.argmax(axis=1))[findable].mean() > 0.9
    assert learnt[findable].max(axis=1).mean() > 0.7 > 0.1 > learnt[~findable].max(axis=1).mean()
    assert learnt.mean() == pytest.approx(unseen.hits.mean(), abs=0.01)


def test_the_command_fits_weights_that_rank_another_city(tmp_path):
    for seed in range(2):
        (tmp_path / str(seed)).mkdir()
        make_city(days=10, authors=250, seed=seed).write_parquet(tmp_path / f"{seed}/posts.parquet")
    out = tmp_path / "weights.npz"
    options = ["--out", str(out), "--rounds=6", "--towns=2", "--epochs=25"]
    CliRunner().invoke(train, [str(tmp_path / "0"), *options], catch_exceptions=False)
    examples = concat_examples(city_examples(read_city(tmp_path / "1"), load_weights(None), 2))
    fitted, built_in = (np.mean((chances(load_weights(path), examples) - examples.hits) ** 2) for path in (out, None))
    assert fitted < 1.25 * built_in < 0.8 * examples.hits.var()
    with pytest.raises(PgentError, match=r"holds no posts\.parquet"):
        CliRunner().invoke(train, [str(tmp_path), *options], catch_exceptions=False)


def test_the_built_in_weights_know_every_input():
    with np.load(BUILT_IN_WEIGHTS) as file:
        assert sorted(file["features"]) == sorted(LAYOUT.features)
        assert sorted(file["context"]) == sorted(LAYOUT.context)


def random_arrays(features, context):
    rng = np.random.default_rng(0)
    return {name: rng.normal(size=shape).astype(np.float32) for name, shape in shapes(features, context, 5, 3).items()}


def test_weights_follow_their_names_and_leave_out_evidence_that_they_never_met(tmp_path):
    layout, path = Layout(KINDS[1::-1]), tmp_path / "weights.npz"
    saved = Weights(layout, random_arrays(len(layout.features), len(layout.context)))
    saved.save(path)
    loaded = load_weights(path)
    assert loaded.layout.kinds == KINDS[:2] and loaded.layout.features != layout.features
    for array, names in (("first", "features"), ("first_shared", "context")):
        before, after = (
            dict(zip(getattr(weights.layout, names), weights.arrays[array].T.tolist(), strict=True))
            for weights in (saved, loaded)
        )
        assert before == after
    layout.features[-1] = "words.smell"
    saved.save(path)
    with pytest.raises(PgentError, match=r"lacks: words\.smell"):
        load_weights(path)
    np.savez(path, format_version=3)
    with pytest.raises(PgentError, match="newer"):
        load_weights(path)


def test_a_file_of_the_first_format_loads(tmp_path):
    arrays = random_arrays(*(len(names.split()) for names in _FORMAT_1.values()))
    np.savez(tmp_path / "old.npz", **arrays)
    layout, loaded, _ = load_weights(tmp_path / "old.npz")
    assert (arrays["first"].shape[1], arrays["first_shared"].shape[1]) == (36, 20)
    assert (loaded["first"][:, layout.features.index("crowd.ever")] == arrays["first"][:, 30]).all()
    assert (loaded["first_shared"][:, layout.context.index("words.has_at")] == arrays["first_shared"][:, 12]).all()


def test_the_fingerprint_covers_every_array():
    weights = load_weights(None)
    changed = (Weights(weights.layout, weights.arrays | {name: array + 1}) for name, array in weights.arrays.items())
    assert len({weights.fingerprint, *(other.fingerprint for other in changed)}) == 1 + len(weights.arrays)


def test_an_ensemble_averages_its_members_logits():
    rng, options = np.random.default_rng(0), RANKER._replace(units=(4, 3), batch=32, epochs=1)
    features, hits = rng.normal(size=(256, 5, 3)).astype(np.float32), rng.random((256, 3)) < 0.3
    examples = Examples(features, np.zeros((256, 0), np.float32), hits, np.ones_like(hits))
    named = dict(zip("abcde", np.moveaxis(features, 0, -1), strict=True))

    def logits(arrays):
        return network.Scorer([*named], arrays).logits(named, 3)

    members = [logits(fit_network(examples, options, seed)) for seed in range(2)]
    assert np.abs(members[0] - members[1]).max() > 1e-3
    np.testing.assert_allclose(logits(fit_ensemble(examples, options, 2)), np.mean(members, axis=0), atol=1e-5)
